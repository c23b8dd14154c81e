// The few calls that a cache hit makes. On Deno, loading `node:fs` or touching `process` takes
// longer than all the rest of a hit, so there these are Deno's own. All else uses `node:fs`.
import { ABSENT, ignoring } from "../base/errors.ts";
import { isDeno, isWindows } from "./mod.ts";

/** The part of `fs.Stats` that conta uses. */
export interface Stats {
  size: number;
  dev: number;
  ino: number;
  mode: number;
  uid: number;
  gid: number;
  mtimeMs: number;
  ctimeMs: number;
  isFile(): boolean;
  isDirectory(): boolean;
  isSymbolicLink(): boolean;
  isFIFO(): boolean;
  isSocket(): boolean;
}

export interface ReadHandle {
  stat(): Stats;
  /** How many bytes came, which is 0 at the end. */
  read(into: Uint8Array, position: number): number;
  flush(): void;
  close(): void;
}

export interface Native {
  /** Undefined where nothing is at the path. */
  stat(path: string): Stats | undefined;
  lstat(path: string | Buffer): Stats | undefined;
  /** May give undefined for what is no regular file, such as a FIFO, whose opening would hang. */
  open(path: string | Buffer): ReadHandle | undefined;
  touch(path: string): void;
  isTerminal(fd: 1 | 2): boolean;
  cwd(): string;
  uid(): number;
  variable(name: string): string | undefined;
  arguments(): string[];
  exit(status: number): never;
  onUncaught(handle: (error: unknown) => void): void;
}

/** For the modules of a hit, in the functions that a hit does not call. */
export function nodeFs(): typeof import("node:fs") {
  return process.getBuiltinModule("node:fs");
}

const KINDS = ["isFile", "isDirectory", "isSymlink", "isFifo", "isSocket"] as const;

class DenoStats implements Stats {
  readonly size: number;
  readonly dev: number;
  readonly ino: number;
  readonly mode: number;
  readonly uid: number;
  readonly gid: number;
  readonly mtimeMs: number;
  readonly ctimeMs: number;
  readonly #kind: typeof KINDS[number] | undefined;

  /** `info` is not kept: with its four dates, thousands of them would busy the collector. */
  constructor(info: Deno.FileInfo) {
    this.#kind = KINDS.find((kind) => info[kind]);
    this.size = info.size;
    this.dev = info.dev;
    this.ino = info.ino ?? 0;
    this.mode = info.mode ?? 0;
    this.uid = info.uid ?? 0;
    this.gid = info.gid ?? 0;
    this.mtimeMs = info.mtime?.getTime() ?? 0;
    this.ctimeMs = info.ctime?.getTime() ?? 0;
  }

  isFile(): boolean {
    return this.#kind === "isFile";
  }
  isDirectory(): boolean {
    return this.#kind === "isDirectory";
  }
  isSymbolicLink(): boolean {
    return this.#kind === "isSymlink";
  }
  isFIFO(): boolean {
    return this.#kind === "isFifo";
  }
  isSocket(): boolean {
    return this.#kind === "isSocket";
  }
}

const deno: Native = {
  stat: (path) => ignoring(ABSENT, () => new DenoStats(Deno.statSync(path))),
  lstat: (path) => ignoring(ABSENT, () => new DenoStats(Deno.lstatSync(path.toString()))),
  open(path) {
    if (Deno.statSync(path.toString()).isFile === false) return undefined;
    const file = Deno.openSync(path.toString());
    return {
      stat: () => new DenoStats(file.statSync()),
      read(into, position) {
        file.seekSync(position, Deno.SeekMode.Start);
        return file.readSync(into) ?? 0;
      },
      flush: () => file.syncDataSync(),
      close: () => file.close(),
    };
  },
  touch: (path) => Deno.utimeSync(path, new Date(), new Date()),
  isTerminal: (fd) => (fd === 1 ? Deno.stdout : Deno.stderr).isTerminal(),
  cwd: () => Deno.cwd(),
  uid: () => Deno.uid() ?? 0,
  variable: (name) => Deno.env.get(name),
  arguments: () => Deno.args,
  exit: (status) => Deno.exit(status),
  onUncaught(handle) {
    addEventListener("error", (event) => handle(event.error));
    addEventListener("unhandledrejection", (event) => handle(event.reason));
  },
};

const node: Native = {
  stat: (path) => nodeFs().statSync(path, { throwIfNoEntry: false }),
  lstat: (path) => nodeFs().lstatSync(path, { throwIfNoEntry: false }),
  open(path) {
    const fs = nodeFs();
    const fd = fs.openSync(path, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
    return {
      stat: () => fs.fstatSync(fd),
      read: (into, position) => fs.readSync(fd, into, 0, into.length, position),
      flush: () => fs.fdatasyncSync(fd),
      close: () => fs.closeSync(fd),
    };
  },
  touch: (path) => nodeFs().utimesSync(path, new Date(), new Date()),
  // The first test spares files and pipes the loading of `node:tty`.
  isTerminal: (fd) =>
    (isWindows || ignoring(["EBADF"], () => nodeFs().fstatSync(fd).isCharacterDevice()) === true) &&
    process.getBuiltinModule("node:tty").isatty(fd),
  cwd: () => process.cwd(),
  uid: () => process.getuid?.() ?? 0,
  variable: (name) => process.env[name],
  arguments: () => process.argv.slice(2),
  exit: (status) => process.exit(status),
  onUncaught: (handle) => void process.on("uncaughtException", handle),
};

export const native: Native = isDeno ? deno : node;
