// A file that all the worktrees of a clone share, and change in turn.
import { join } from "node:path";
import type { Reporter } from "../../base/reporter.ts";
import { lstatIfAny } from "../../disk/open_file.ts";
import { readBytesIfAny, requireOwnFile } from "../../disk/read.ts";
import { lock, type Places, RECORD_LIMIT } from "./places.ts";

export type ClonePlace = Pick<Places, "isInTree" | "clone">;

export interface RecordFile<T> {
  name: string;
  parse(text: string, seal: number): T;
  format(record: T, seal: number): string;
}

/** Among the project's files, a record could have come in an archive. That cannot know its folder's inode. */
function sealOf({ isInTree, clone }: ClonePlace): number {
  return isInTree ? lstatIfAny(clone)?.ino ?? -1 : 0;
}

export function readRecordFile<T>({ name, parse }: RecordFile<T>, places: ClonePlace): T {
  const path = join(places.clone, name);
  requireOwnFile(path, RECORD_LIMIT);
  return parse(readBytesIfAny(path)?.toString() ?? "", sealOf(places));
}

export async function changeRecordFile<T>(
  file: RecordFile<T>,
  places: Places,
  reporter: Reporter,
  change: (record: T) => void,
): Promise<void> {
  const { replaceFiles } = await import("../../disk/replace.ts");
  using _lock = await lock(places, "clone", reporter);
  const record = readRecordFile(file, places);
  change(record);
  await replaceFiles([[join(places.clone, file.name), file.format(record, sealOf(places))]]);
}
