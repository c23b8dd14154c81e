// The one rule for names that come from someone else: a pin list, an object or a vault.
import { isWindows } from "../platform/mod.ts";

/** Why `path` may not be written below a folder, or undefined if it stays there. */
export function escapeProblem(path: string): "absolute" | "parent" | "root" | "nul" | undefined {
  const parts = path.split("/");
  if (path.startsWith("/")) return "absolute";
  if (parts.includes("..")) return "parent";
  if (parts.every((part) => part === "" || part === ".")) return "root";
  if (path.includes("\0")) return "nul";
}

/** Whether a file or folder name stays where it is put, on any system. */
export function isSafeName(name: string): boolean {
  return !/[/\\]/.test(name) && escapeProblem(name) === undefined;
}

/** Why no pin may write to `path`: git or conta would take what is there for its own, and obey it. */
export function reservedProblem(path: string): string | undefined {
  const parts = path.split(/[/\\]/);
  if (parts.some(isGitFolderName)) return 'has a ".git" part';
  if (parts.some(isStateFolderName)) return 'has a ".conta" part';
}

export function isStateFolderName(name: string): boolean {
  return /^\.conta[. ]*(:.*)?$/is.test(name.replace(/\p{Cf}/gu, ""));
}

/** Other spellings name the same folder on macOS, FAT and NTFS. */
export function isGitFolderName(name: string): boolean {
  return /^(\.git|git~1)[. ]*(:.*)?$/is.test(name.replace(/\p{Cf}/gu, ""));
}

/** Why Windows would take `path` for something else than a file of that name below the folder. */
export function windowsProblem(path: string): string | undefined {
  if (path.includes("\\")) return "has a backslash, which Windows takes for a folder's end";
  if (path.includes(":")) return "has a colon, which Windows takes for a drive or a stream";
  // deno-lint-ignore no-control-regex
  if (/[<>"|?*\0-\x1f]/.test(path)) return "has a character that Windows does not allow";
  for (const name of path.split("/").filter((part) => part !== ".")) {
    if (/[. ]$/.test(name)) return "has a name that ends in a dot or a space, which Windows drops";
    if (isDeviceName(name)) return "has a name that Windows keeps for a device";
    if (/^(?=[^.]{3,8}(\.[^.]{1,3})?$)[^.~]+~\d+(\.|$)/.test(name)) {
      return "has a name like PROGRA~1, which on Windows may be another file's short name";
    }
  }
}

/** Why this machine cannot write `path` below a folder. Other systems hold any name that stays there. */
export function systemProblem(path: string): string | undefined {
  return isWindows ? windowsProblem(path) : undefined;
}

/** Windows opens a device for these, whatever their extension. */
export function isDeviceName(name: string): boolean {
  return /^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)/i.test(name);
}
