import {
  closeSync,
  constants,
  existsSync,
  fstatSync,
  openSync,
  readFileSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { sleep } from "../base/concurrency.ts";
import { codeOf, DiskError, ignore, ignoring, UNREACHABLE, UNWRITABLE } from "../base/errors.ts";
import { runtime } from "../platform/load.ts";
import { anchored, isWindows } from "../platform/mod.ts";
import type { Runtime } from "../platform/runtime.ts";
import { markTemporary, removeIfPossible } from "./cleanup.ts";
import { statIfAny } from "./open_file.ts";
import { isAbandoned, keepFresh, temporaryName, writerHasEnded } from "./temporaries.ts";
import { destinationOf, diskError } from "./write.ts";

const POLL_MS = 20;
const BEAT_MS = 100;
const ANNOUNCE_AFTER_MS = 500;

export interface Lock extends Disposable {
  /** Tells those who wait that the holder is getting somewhere. */
  beat(): void;
}

export interface LockOptions {
  /** How long a holder may show no progress before it is given up on. */
  patienceMs: number;
  /** Leave the file in place on release, as a lock shared with other programs must be. */
  keepFile?: boolean;
  /** Called once, if the wait gets long enough to notice. */
  onWait?: () => void;
}

/** Stands in where locks do not work. A lock only saves traffic, so the job goes on without. */
export const NO_LOCK: Lock = { beat() {}, [Symbol.dispose]() {} };

/** So that a wait for another job of this process is neither announced nor given up on. */
const heldHere = new Set<string>();

/** Takes the flock on the file `path`. Undefined if its holder stays still for too long. */
export async function lockFile(path: string, options: LockOptions): Promise<Lock | undefined> {
  const { tryLock } = await runtime();
  const started = performance.now();
  let { onWait } = options;
  let lastBeat = { mtimeMs: NaN, seenAt: started };
  while (true) {
    while (heldHere.has(path)) await sleep(POLL_MS);
    const outcome = isWindows ? tryByFile(path, options) : tryByFlock(path, options, tryLock);
    if (typeof outcome !== "number") return outcome;

    const mtimeMs = outcome;
    const now = performance.now();
    if (mtimeMs !== lastBeat.mtimeMs) lastBeat = { mtimeMs, seenAt: now };
    if (now - lastBeat.seenAt >= options.patienceMs) return undefined;
    if (now - started > ANNOUNCE_AFTER_MS) {
      onWait?.();
      onWait = undefined;
    }
    await sleep(POLL_MS);
  }
}

/** The lock, or else the time of its holder's last beat. */
function tryByFlock(
  path: string,
  { keepFile }: LockOptions,
  tryLock: Runtime["tryLock"],
): Lock | number {
  while (true) {
    using scope = new DisposableStack();
    const fd = ignoring(
      UNWRITABLE,
      () => openSync(path, constants.O_RDONLY | constants.O_CREAT, 0o666),
    );
    if (fd === undefined) return NO_LOCK;
    scope.defer(() => closeSync(fd));
    const lock = ignoring(UNREACHABLE, () => tryLock(path));
    if (typeof lock === "object") scope.use(lock);
    const { ino, mtimeMs } = fstatSync(fd);
    // The last holder removed the file on release, and a lock on a removed file excludes nobody.
    if (statIfAny(path)?.ino !== ino) continue;
    return lock === "busy" ? mtimeMs : held(path, scope.move(), keepFile);
  }
}

/** Windows' own locks are mandatory, and would keep a waiter from the file. */
function tryByFile(path: string, { keepFile }: LockOptions): Lock | number {
  // Another program's lock file is there for good, so its presence says nothing.
  const marker = keepFile ? `${path}.held` : path;
  try {
    using scope = new DisposableStack();
    if (!scope.use(tryLockByFile(marker))) return statIfAny(marker)?.mtimeMs ?? 0;
    return held(marker, scope.move(), true);
  } catch (error) {
    return ignore(DiskError)(error) ?? NO_LOCK;
  }
}

function held(path: string, scope: DisposableStack, keepFile = false): Lock {
  heldHere.add(path);
  scope.defer(() => heldHere.delete(path));
  if (!keepFile) {
    scope.use(markTemporary(path));
    scope.defer(() => removeIfPossible(path));
  }
  let lastBeat = Date.now();
  return {
    beat() {
      if (Date.now() - lastBeat < BEAT_MS) return;
      lastBeat = Date.now();
      ignoring(UNWRITABLE, () => utimesSync(path, new Date(), new Date()));
    },
    [Symbol.dispose]: () => scope.dispose(),
  };
}

/** Stands in a folder while it is locked, on a file system whose flock excludes nobody. */
export const FOLDER_LOCK = ".conta-lock";

/**
 * Takes the flock on a folder itself, which leaves no file to commit or upload by mistake. It
 * guards a read followed by a write, so it waits for as long as the holder lives.
 */
export async function lockFolder(path: string, onWait: () => void): Promise<Disposable> {
  const { tryLock } = await runtime();
  for (let polls = 0;; polls++) {
    let lock: ReturnType<typeof tryLock> | undefined = tryLock(path);
    if (typeof lock === "object") {
      // A lock that works is refused to a second asker.
      const second = tryLock(path);
      if (second === "busy") return lock;
      for (const each of [lock, second]) if (typeof each === "object") each[Symbol.dispose]();
    }
    lock = lock === "busy" ? undefined : tryLockByFile(join(path, FOLDER_LOCK));
    if (lock) return lock;
    if (polls === ANNOUNCE_AFTER_MS / POLL_MS) onWait();
    await sleep(POLL_MS);
  }
}

/** The file names its holder as a temporary does, and counts as left behind by the same rule. */
function tryLockByFile(path: string): Disposable | undefined {
  try {
    writeFileSync(anchored(path), temporaryName(), { flag: "wx" });
  } catch (cause) {
    if (codeOf(cause) !== "EEXIST" && !existsSync(path)) {
      throw diskError(destinationOf(path), cause);
    }
    const holder = (): string => ignoring(UNREACHABLE, () => readFileSync(path, "latin1")) ?? "";
    const seen = holder();
    // It is read again, since the holder may have ended in good order and the lock be another's now.
    const isLeft = writerHasEnded(seen) || (isWindows ? hasFallenSilent(path) : isAbandoned(path));
    if (isLeft && holder() === seen) removeIfPossible(path);
    return undefined;
  }
  const scope = new DisposableStack();
  scope.use(markTemporary(path));
  scope.use(keepFresh(path, 1000));
  scope.defer(() => removeIfPossible(path));
  return scope;
}

const silences = new Map<string, { mtimeMs?: number; polls: number }>();

/**
 * Windows soon gives a dead holder's id to another process. A minute is counted in this process's
 * own polls, so that a machine that has slept does not take a live holder for dead.
 */
function hasFallenSilent(path: string): boolean {
  const mtimeMs = statIfAny(path)?.mtimeMs;
  const before = silences.get(path);
  const polls = before && before.mtimeMs === mtimeMs ? before.polls + 1 : 0;
  silences.set(path, { mtimeMs, polls });
  return polls * POLL_MS > 60_000;
}
