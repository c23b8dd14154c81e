import { pauseThread } from "../base/concurrency.ts";
import { ABSENT, ignoring, UNWRITABLE } from "../base/errors.ts";
import { anchored, isWindows } from "../platform/mod.ts";
import { nodeFs } from "../platform/native.ts";
import { ignoresSignal } from "../platform/processes.ts";

const SIGNALS = { SIGHUP: 1, SIGINT: 2, SIGTERM: 15 };
const temporary = new Set<string>();
let handlesSignals = false;
let listeners: [signal: string, listener: () => void][] | undefined;
let isListening = false;

/** How long work that must be undone on a server may hold up a signal. */
const GRACE_MS = 5000;
const interruption = new AbortController();
let delays = 0;
let die: (() => void) | undefined;

function onSignal(signal: string, number: number): void {
  // A second signal is not kept waiting.
  if (delays === 0 || die) return dieOf(signal, number);
  die = () => dieOf(signal, number);
  setTimeout(die, GRACE_MS);
  interruption.abort();
}

/** Until the result is disposed, a signal aborts `interrupted`, and leaves a moment to clean up. */
export function delaySignals(): { interrupted: AbortSignal } & Disposable {
  listen(true);
  delays++;
  return {
    interrupted: interruption.signal,
    [Symbol.dispose]() {
      if (--delays === 0) die?.();
    },
  };
}

function dieOf(signal: string, number: number): void {
  removeTemporaries();
  listen(false);
  if (isWindows) process.exit(128 + number);
  // Dying of the signal itself tells a shell or Make to stop as well.
  process.kill(process.pid, signal);
  // That may take a moment, in which no other task must run and stage something new.
  pauseThread(500);
  process.exit(128 + number);
}

function listen(wanted: boolean): void {
  if (!handlesSignals || wanted === isListening) return;
  isListening = wanted;
  listeners ??= makeListeners();
  for (const [signal, listener] of listeners) process[wanted ? "on" : "off"](signal, listener);
}

function makeListeners(): [signal: string, listener: () => void][] {
  if (isWindows) return [["SIGINT", () => onSignal("SIGINT", SIGNALS.SIGINT)]];
  const signals = Object.entries(SIGNALS);
  const ignored = signals.filter(([, number]) => ignoresSignal(number)).map(([signal]) => signal);
  // Deno takes over all three signals with its first listener, and would undo what nohup did.
  // SIGXFSZ is ignored so that a file size limit fails the write instead of killing the process.
  for (const signal of [...ignored, "SIGXFSZ"]) process.on(signal, () => {});
  return signals.filter(([signal]) => !ignored.includes(signal))
    .map(([signal, number]) => [signal, () => onSignal(signal, number)]);
}

/** For the command line only: a program that uses the library owns its signals. */
export function removeTemporariesOnSignals(): void {
  handlesSignals = true;
}

/** Call before a write that may block, as one to a full pipe does: a handler would never run. */
export function letSignalsKill(): void {
  if (temporary.size === 0 && delays === 0) listen(false);
}

/** Has `path` removed if a signal ends the process before the result is disposed. */
export function markTemporary(path: string): Disposable {
  listen(true);
  temporary.add(path);
  return { [Symbol.dispose]: () => void temporary.delete(path) };
}

export function isOwnTemporary(path: string): boolean {
  return temporary.has(path);
}

export function removeTemporaries(): void {
  for (const path of temporary) removeIfPossible(path);
}

/** For what is conta's own and of no more use: if it has to stay, a later run removes it. */
export function removeIfPossible(path: string): void {
  // Bun's `nodeFs().rmSync` reports a refusal as EFAULT.
  const refusals = [...UNWRITABLE, "ENOTEMPTY", "EBUSY", "EFAULT"];
  ignoring(refusals, () => nodeFs().rmSync(anchored(path), { recursive: true, force: true }));
}

/** One that is not there is no failure. */
export function removeFile(path: string): void {
  ignoring(ABSENT, () => nodeFs().unlinkSync(path));
}
