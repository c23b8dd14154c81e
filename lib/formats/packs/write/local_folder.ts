// The folder that is being pushed.
import { ContaError } from "../../../base/errors.ts";
import { Findings } from "../../../base/findings.ts";
import type { Reporter } from "../../../base/reporter.ts";
import { counted, quote } from "../../../base/text.ts";
import { statIfAny } from "../../../disk/open_file.ts";
import { isTemporaryName } from "../../../disk/staging.ts";
import { listFolder, quoteRaw, rawName, textOf } from "../../../worktree/raw_names.ts";
import { CHECKOUT_STATE, childPath, FILE_LIMIT, isSafeName } from "../format/names.ts";

export interface LocalFolder {
  path: string;
  /** By name, in code point order, which is the order of their UTF-8 bytes. */
  files: Map<string, { size: number }>;
  dirs: Map<string, LocalFolder>;
}

/** Parents first, children by name. */
export function depthFirst<T extends { dirs: ReadonlyMap<string, T> }>(root: T): T[] {
  const order: T[] = [];
  const visit = (folder: T): void => {
    order.push(folder);
    folder.dirs.forEach(visit);
  };
  visit(root);
  return order;
}

/** Refuses, by name, all that the format cannot hold, and says what it will not keep. */
export function scanFolder(root: string, reporter: Reporter): LocalFolder {
  if (!statIfAny(root)?.isDirectory()) throw new ContaError(`${quote(root)} is not a folder`);
  const findings = new Findings();
  const [empty, executable]: string[][] = [[], []];

  function scan(path: string): LocalFolder {
    const folder: LocalFolder = { path, files: new Map(), dirs: new Map() };
    const full = rawName(`${root}/${path}`.replace(/\/+$/, ""));
    for (const { name: raw, stats } of listFolder(full || "/")) {
      const name = textOf(raw);
      const refuse = (why: string): void =>
        void findings.problems.add(`${quoteRaw(`${full}/${raw}`)} ${why}`);
      if (name === undefined || !isSafeName(name)) {
        refuse("has a name that is not UTF-8, or has a backslash");
      } else if (name === CHECKOUT_STATE || isTemporaryName(name)) continue;
      else if (stats.isSymbolicLink()) refuse("is a symlink");
      else if (stats.isDirectory()) {
        const child = scan(childPath(path, name));
        if (child.files.size + child.dirs.size > 0) folder.dirs.set(name, child);
        else empty.push(child.path);
      } else if (!stats.isFile()) refuse("is not a regular file");
      else if (stats.size > FILE_LIMIT) refuse("is over 256 MiB, the most that one file may be");
      else {
        folder.files.set(name, { size: stats.size });
        if (stats.mode & 0o111) executable.push(childPath(path, name));
      }
    }
    return folder;
  }

  const top = scan("");
  findings.throwIfAny("A vault cannot hold that. Nothing was pushed: move it out of the folder.");
  if (empty.length > 0) {
    reporter.warn(
      `empty folders are not kept: ${counted(empty.length, "folder")}, such as ${quote(empty[0])}`,
    );
  }
  if (executable.length > 0) {
    reporter.warn(
      `file modes are not kept: ${counted(executable.length, "executable")}, such as ${
        quote(executable[0])
      }`,
    );
  }
  return top;
}
