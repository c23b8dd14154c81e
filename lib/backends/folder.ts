import { mkdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { ABSENT, ignoring } from "../base/errors.ts";
import type { Reporter } from "../base/reporter.ts";
import { quote } from "../base/text.ts";
import { lockFolder } from "../disk/lock.ts";
import { OpenFile, statIfAny } from "../disk/open_file.ts";
import { replaceFiles } from "../disk/replace.ts";
import { StagedFile } from "../disk/staging.ts";
import { sweepOnce } from "../disk/temporaries.ts";
import { destinationOf, writing } from "../disk/write.ts";
import {
  type Backend,
  isSameContent,
  type Reader,
  readSmall,
  type Seen,
  type SmallFile,
  type Upload,
} from "./backend.ts";

/** A folder on this machine, a share or a stick. */
export class FolderBackend implements Backend {
  readonly #root: string;

  constructor(readonly url: URL, private readonly reporter: Reporter) {
    this.#root = fileURLToPath(url);
  }

  stat(name: string): Promise<{ size: number } | undefined> {
    const stats = statIfAny(join(this.#root, name));
    return Promise.resolve(stats?.isFile() ? { size: stats.size } : undefined);
  }

  async read<T>(name: string, consume: Reader<T>): Promise<T | undefined> {
    // Only a file that is not there counts as none: one that cannot be read may be someone's work.
    using file = ignoring(ABSENT, () => OpenFile.open(join(this.#root, name)));
    return file && await consume(file.stream());
  }

  async create(name: string, upload: Upload): Promise<boolean> {
    const path = join(this.#root, name);
    await sweepOnce(dirname(path));
    using staged = await StagedFile.create(destinationOf(path));
    if (upload.bytes) staged.write(upload.bytes);
    else await upload.stream().pipeTo(staged.writable);
    return await staged.publishOnce(path);
  }

  async replace(name: string, { bytes }: SmallFile, seen: Seen | undefined): Promise<boolean> {
    const path = join(this.#root, name);
    writing(destinationOf(path), () => mkdirSync(this.#root, { recursive: true }));
    const onWait = (): void =>
      this.reporter.note(`waiting for another writer of ${quote(this.#root)}`);
    using _lock = await lockFolder(this.#root, onWait);
    if (!isSameContent(await readSmall(this, name), seen)) return false;
    await replaceFiles([[path, bytes]]);
    return true;
  }
}
