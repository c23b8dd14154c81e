// Names to save an entry under. A description is anyone's text, and these end up in a shell.
import type { Entry } from "../../formats/index/published.ts";
import { isDeviceName } from "../../worktree/names.ts";

const NAME_BYTES = 200;

/** One that no system reads as an option, a hidden file, a device or a path. */
function safePart(text: string): string {
  let name = text.toWellFormed().replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}<>:"|?*]/gu, "_").replace(
    /^[\s.-]+|[\s.]+$/g,
    "",
  );
  // The end is kept, since it has the extension.
  name = name.slice(-NAME_BYTES).toWellFormed();
  while (Buffer.byteLength(name) > NAME_BYTES) name = [...name].slice(1).join("");
  name = name.replace(/^[\s.-]+/, "");
  return isDeviceName(name) ? `_${name}` : name;
}

function partsOf({ description, sha256 }: Entry): string[] {
  const parts = description.split(/[/\\]/).map(safePart).filter(Boolean);
  return parts.length > 0 ? parts : [sha256.slice(0, 12)];
}

export function baseNameOf(entry: Entry): string {
  return partsOf(entry).slice(-1)[0];
}

/** A path for each entry, such that any of them can stand in one pin list. */
export function pinPathsOf(entries: readonly Entry[]): string[] {
  const paths = entries.map((entry) => partsOf(entry).join("/"));
  const key = (path: string): string => path.normalize().toLowerCase();
  const taken = new Set(["conta.sha256", "conta.toml"]);
  for (const path of paths) {
    for (let at = path.indexOf("/"); at >= 0; at = path.indexOf("/", at + 1)) {
      taken.add(key(path.slice(0, at)));
    }
  }
  return paths.map((path, at) => {
    const isTaken = taken.has(key(path));
    taken.add(key(path));
    return isTaken ? path.replace(/(\.\w+)?$/, `-${entries[at].sha256.slice(0, 12)}$&`) : path;
  });
}
