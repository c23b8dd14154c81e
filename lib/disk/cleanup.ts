import { rmSync, unlinkSync } from "node:fs";
import { ABSENT, ignoring, UNWRITABLE } from "../base/errors.ts";

const SIGNALS = { SIGHUP: 1, SIGINT: 2, SIGTERM: 15 };
const temporary = new Set<string>();
let handlesSignals = false;

const listeners = Object.entries(SIGNALS).map(([signal, number]) => ({
  signal,
  listener(): void {
    removeTemporaries();
    listen("off");
    // Dying of the signal itself tells a shell or Make to stop as well.
    process.kill(process.pid, signal);
    setTimeout(() => process.exit(128 + number), 100);
  },
}));
// Ignored, so that a file size limit fails the write instead of killing the process.
listeners.push({ signal: "SIGXFSZ", listener() {} });

function listen(action: "on" | "off"): void {
  if (handlesSignals) {
    listeners.forEach(({ signal, listener }) => process[action](signal, listener));
  }
}

export function removeTemporaries(): void {
  for (const path of temporary) removeIfPossible(path);
}

/** For what is conta's own and of no more use: if it has to stay, a later run removes it. */
export function removeIfPossible(path: string): void {
  // Bun's `rmSync` reports a refusal as EFAULT.
  const refusals = [...UNWRITABLE, "ENOTEMPTY", "EBUSY", "EFAULT"];
  ignoring(refusals, () => rmSync(path, { recursive: true, force: true }));
}

/** One that is not there is no failure. */
export function removeFile(path: string): void {
  ignoring(ABSENT, () => unlinkSync(path));
}

/** For the command line only: a program that uses the library owns its signals. */
export function removeTemporariesOnSignals(): void {
  handlesSignals = true;
}

/**
 * Has `path` removed if a signal ends the process before the result is disposed. The handlers
 * exist only meanwhile, since one would never run while a write to a full pipe blocks.
 */
export function markTemporary(path: string): Disposable {
  if (temporary.size === 0) listen("on");
  temporary.add(path);
  return {
    [Symbol.dispose]() {
      if (temporary.delete(path) && temporary.size === 0) listen("off");
    },
  };
}

export function isOwnTemporary(path: string): boolean {
  return temporary.has(path);
}
