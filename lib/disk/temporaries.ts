// The names of staged files, and how one whose writer has died is told from one in use.
import { utimesSync } from "node:fs";
import { join } from "node:path";
import { ignoring, UNREACHABLE, UNWRITABLE } from "../base/errors.ts";
import { runtime } from "../platform/load.ts";
import { isWindows } from "../platform/mod.ts";
import { hasEnded, machineId } from "../platform/processes.ts";
import { isOwnTemporary, removeIfPossible } from "./cleanup.ts";
import { lstatIfAny, namesIn } from "./open_file.ts";

/** Starts the UUID of every temporary name, so ours are known in a folder shared with others. */
const UUID_MARK = "c047a000";
const TEMPORARY_NAME = new RegExp(`^(\\.conta-)?${UUID_MARK}-[0-9a-f-]{27}\\.part$`);

/** Longer than any wait of a live writer. */
const ABANDONED_AFTER_MS = 60 * 60 * 1000;

/** An object is given this date, the first of 1980, while it is still staged. */
const OBJECT_MTIME_MS = Date.UTC(1980, 0, 1);

const firstSerial = Math.floor(Math.random() * 2 ** 31);
let serial = firstSerial;

/** Shaped like a UUID, as the URL cache's format asks. It holds the writer's machine and process. */
export function temporaryName(): string {
  const hex = (value: number): string => value.toString(16).padStart(8, "0");
  const digits = `${machineId()}${hex(process.pid)}${hex(serial++)}`;
  return `${UUID_MARK}-${digits.replace(/(.{4})(.{4})(.{4})/, "$1-$2-$3-")}.part`;
}

export function isTemporaryName(name: string): boolean {
  return TEMPORARY_NAME.test(name);
}

export function isAbandoned(path: string): boolean {
  const stats = lstatIfAny(path);
  if (!stats) return false;
  const writtenAtMs = stats.mtimeMs === OBJECT_MTIME_MS ? stats.ctimeMs : stats.mtimeMs;
  return Date.now() - writtenAtMs > ABANDONED_AFTER_MS;
}

/** Whether the temporary `name` was made on this machine, by a process that has ended. */
export function writerHasEnded(name: string): boolean {
  const digits = name.replaceAll("-", "").slice(-29);
  if (!digits.startsWith(machineId())) return false;
  const [pid, number] = [digits.slice(8, 16), digits.slice(16, 24)].map((hex) => parseInt(hex, 16));
  // This process may have been given the id of the one that died.
  return isWindows && pid === process.pid
    ? number < firstSerial || number >= serial
    : hasEnded(pid);
}

/** For what stays in use without being written to. Disposing the result stops it. */
export function keepFresh(path: string, everyMs = ABANDONED_AFTER_MS / 60): Disposable {
  const touch = (): void => ignoring(UNWRITABLE, () => utimesSync(path, new Date(), new Date()));
  const timer = setInterval(touch, everyMs);
  return { [Symbol.dispose]: () => clearInterval(timer) };
}

/**
 * Removes the temporaries in `folder` whose writers have died. A free lock does not show that,
 * since some cluster file systems grant every lock to everyone.
 */
export async function sweep(folder: string): Promise<void> {
  const { tryLock } = await runtime();
  for (const name of namesIn(folder)) {
    const path = join(folder, name);
    if (!isTemporaryName(name) || isOwnTemporary(path)) continue;
    if (!writerHasEnded(name) && !isAbandoned(path)) continue;
    const lock = ignoring(UNREACHABLE, () => tryLock(path)) ?? "busy";
    using _held = typeof lock === "object" ? lock : undefined;
    if (lock !== "busy") removeIfPossible(path);
  }
}

const sweptAt = new Map<string, number>();

/** For each of many files. A program that uses the library may run for days, so it is not just once. */
export async function sweepOnce(folder: string): Promise<void> {
  if (performance.now() < (sweptAt.get(folder) ?? -Infinity) + 60_000) return;
  sweptAt.set(folder, performance.now());
  await sweep(folder);
}
