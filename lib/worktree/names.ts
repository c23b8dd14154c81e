// The one rule for names that come from someone else: a pin list, an object or a vault.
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

/** Other spellings name the same folder on macOS and on FAT. */
export function isGitFolderName(name: string): boolean {
  return /^\.git[. ]*$/i.test(name.replace(/\p{Cf}/gu, ""));
}

/** Windows opens a device for these, whatever their extension. */
export function isDeviceName(name: string): boolean {
  return /^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\.|$)/i.test(name);
}
