/** A failure whose message is written for the user: the cause, then the next step. */
export class ContaError extends Error {
  override name = "ContaError";
}

/** An argument or a setting is wrong. Exit status 2. */
export class UsageError extends ContaError {
  override name = "UsageError";
}

/** An index was read and none lists the reference. Exit status 3. */
export class NotListedError extends ContaError {
  override name = "NotListedError";
}

/** A local write failed. Another source would not help, so none is tried. */
export class DiskError extends ContaError {
  override name = "DiskError";
}

/** Bytes are not what they should be. Another source may have the right ones. */
export class DataError extends ContaError {
  override name = "DataError";
}

/** Several independent failures from one call. */
export class ManyErrors extends ContaError {
  override name = "ManyErrors";
  constructor(readonly errors: readonly unknown[]) {
    super(errors.map(messageOf).join("\n"));
  }
}

export function throwIfAny(errors: readonly unknown[]): void {
  if (errors.length > 0) throw errors.length === 1 ? errors[0] : new ManyErrors(errors);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Errors that a runtime reports by number alone. */
const CODES_BY_NUMBER: Record<string, string> = { 27: "EFBIG", 69: "EDQUOT", 122: "EDQUOT" };

/** The system's code for an error, or for the one that it wraps. */
export function codeOf(error: unknown): string | undefined {
  if (!(error instanceof Error)) return undefined;
  if ("code" in error && typeof error.code === "string") return error.code;
  const number = /\(os error (\d+)\)/.exec(error.message)?.[1];
  return CODES_BY_NUMBER[number ?? ""] ?? codeOf(error.cause);
}

/** A system error as "no space left on device (ENOSPC)", without the call and the path. */
export function causeOf(error: unknown): string {
  const parts = /^(E[A-Z]+): ([^,]+)/.exec(messageOf(error));
  if (parts) return `${parts[2]} (${parts[1]})`;
  // As Deno's own calls word it.
  const words = /^(.*?) \(os error \d+\)/.exec(messageOf(error))?.[1];
  return words && codeOf(error) ? `${words.toLowerCase()} (${codeOf(error)})` : messageOf(error);
}

/** Nothing is at the path. */
export const ABSENT = ["ENOENT", "ENOTDIR"];
/** Nothing that this user can get at is at the path. The last two come from lost mounts. */
export const UNREACHABLE = [
  ...ABSENT,
  "EACCES",
  "EPERM",
  "ELOOP",
  "ENAMETOOLONG",
  "ESTALE",
  "ENOTCONN",
];
/** The disk refuses a write, or another process made the same one first. */
export const UNWRITABLE = [
  ...UNREACHABLE,
  "EROFS",
  "ENOSPC",
  "EDQUOT",
  "EFBIG",
  "EEXIST",
  "ENOTSUP",
];

/** System error codes, or a class. */
type Expected = readonly string[] | (new (...args: never[]) => Error);

/** A handler for `catch` that turns an expected error into undefined, and lets any other through. */
export function ignore(expected: Expected): (error: unknown) => undefined {
  return (error) => {
    const isExpected = typeof expected === "function"
      ? error instanceof expected
      : expected.includes(codeOf(error) ?? "");
    if (!isExpected) throw error;
  };
}

/** The result of `action`, or undefined if it fails in an expected way. */
export function ignoring<T>(expected: Expected, action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    return ignore(expected)(error);
  }
}
