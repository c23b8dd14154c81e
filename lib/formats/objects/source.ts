import { lstatSync } from "node:fs";
import { causeOf, ContaError } from "../../base/errors.ts";
import type { Reporter, Task } from "../../base/reporter.ts";
import { printable, quote } from "../../base/text.ts";
import { isExecutable } from "../../disk/open_file.ts";
import type { Stats } from "../../platform/native.ts";
import type { ByteStream } from "../../streams/bytes.ts";
import { ignoredBelow } from "../../worktree/ignored.ts";
import { type RawName, rawName } from "../../worktree/raw_names.ts";
import type { SecretGuard } from "../../worktree/secrets.ts";
import { walk, type WalkEntry } from "../../worktree/walk.ts";
import type { Payload } from "./encode.ts";
import { entriesOf, openUnchanged, unsupported } from "./local_tree.ts";
import { writeTar } from "./tar.ts";
import { digestFile, digestTree } from "./tree.ts";

/** A file or folder of the user's, as one walk found it. Reading it fails if it has changed since. */
export class ObjectSource implements Payload {
  readonly stats: Stats;
  readonly kind: "file" | "directory";
  readonly executable: boolean;
  /** The bytes in its files. */
  readonly size: number;
  readonly #entries: WalkEntry[];

  /** Leaves out what `.contaignore` names, and refuses what `guard` does. */
  constructor(
    readonly path: string,
    guard: SecretGuard,
    private readonly executables: ReadonlySet<RawName> = new Set(),
  ) {
    try {
      this.stats = lstatSync(path);
    } catch (cause) {
      throw new ContaError(`cannot read ${quote(path)}: ${causeOf(cause)}`, { cause });
    }
    if (!this.stats.isFile() && !this.stats.isDirectory()) {
      throw unsupported(rawName(path), this.stats);
    }
    this.kind = this.stats.isFile() ? "file" : "directory";
    this.executable = this.stats.isFile() && isExecutable(this.stats);
    const isIgnored = ignoredBelow(path);
    const skip = (entry: WalkEntry): boolean =>
      isIgnored(entry) || !guard.check(entry, path, false);
    this.#entries = guard.checkNamed(path) && this.stats.isDirectory() ? [...walk(path, skip)] : [];
    guard.throwIfAny();
    this.size = [this, ...this.#entries].reduce(
      (sum, { stats }) => sum + (stats.isFile() ? stats.size : 0),
      0,
    );
  }

  /** The ObjectHash. */
  async hash(task?: Task): Promise<string> {
    if (this.stats.isDirectory()) {
      return await digestTree(entriesOf(this.#entries, this.executables, task));
    }
    return await digestFile({
      executable: this.executable,
      size: this.size,
      content: this.stream(task),
    });
  }

  stream(task?: Task): ByteStream {
    const { path, stats } = this;
    if (stats.isDirectory()) return writeTar(entriesOf(this.#entries, this.executables, task));
    return ReadableStream.from(async function* () {
      using file = openUnchanged(rawName(path), stats);
      yield* file.stream({ task });
    }());
  }
}

export async function hashObject(source: ObjectSource, reporter: Reporter): Promise<string> {
  using task = reporter.task(`hashing ${printable(source.path)}`, source.size);
  return await source.hash(task);
}
