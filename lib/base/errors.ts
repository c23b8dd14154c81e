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

export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error && typeof error.code === "string"
    ? error.code
    : undefined;
}

/** A system error as "no space left on device (ENOSPC)", without the call and the path. */
export function causeOf(error: unknown): string {
  const parts = /^(E[A-Z]+): ([^,]+)/.exec(messageOf(error));
  return parts ? `${parts[2]} (${parts[1]})` : messageOf(error);
}

/** For bookkeeping that can be made again, and must never fail the job. */
export function bestEffort<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}
