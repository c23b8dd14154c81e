import { join } from "node:path";
import { DataError, DiskError, ignore } from "../base/errors.ts";
import type { Reporter } from "../base/reporter.ts";
import { quote } from "../base/text.ts";
import { type Cache, CACHED_CODECS } from "../cache/cache.ts";
import { removeIfPossible } from "../disk/cleanup.ts";
import { Content } from "../disk/content.ts";
import { OpenFile } from "../disk/open_file.ts";
import { type Codec, RAW } from "../streams/codecs.ts";
import { type BlobReference, matches } from "./reference.ts";

/** What the caller needs: the bytes, however they are stored, or a plain file with a path. */
export type Form = "bytes" | "path";

export interface LocalSettings {
  searchPaths: readonly string[];
  compressedCache: boolean;
}

/** Blobs that are already on this machine, in the cache or the search paths. */
export class LocalCopies {
  constructor(
    private readonly settings: LocalSettings,
    private readonly cache: Cache,
    private readonly reporter: Reporter,
  ) {}

  /** The file named `sha1`, if hashing shows that it is the one wanted. */
  async find(sha1: string, wanted: BlobReference, form: Form): Promise<Content | undefined> {
    for (const folder of [this.cache.root, ...this.settings.searchPaths]) {
      for (const codec of CACHED_CODECS) {
        const content = await this.#check(folder, sha1, codec, form);
        if (content && matches(wanted, content.digests)) {
          this.cache.noteBlobUse(content.digests);
          return content;
        }
        // If there is one, the file is sound and the index that named it is wrong.
        content?.[Symbol.dispose]();
      }
    }
  }

  /** Undefined if there is no such file, or it is damaged. */
  async #check(
    folder: string,
    sha1: string,
    codec: Codec,
    form: Form,
  ): Promise<Content | undefined> {
    using scope = new DisposableStack();
    const file = scope.use(OpenFile.tryOpen(join(folder, sha1 + codec.extension)));
    if (!file) return undefined;
    const inCache = folder === this.cache.root;
    const wantsPlainCopy = codec !== RAW &&
      (form === "path" || !this.settings.compressedCache || !inCache);
    try {
      // A hit needs no successful write, and the bytes can be had without a plain copy.
      const plain = wantsPlainCopy &&
        await this.#expand(file, codec, sha1).catch(
          form === "bytes" ? ignore(DiskError) : undefined,
        );
      if (plain) return plain;
      const digests = await this.cache.receipts.digestsOf(file, codec);
      if (digests.sha1 !== sha1) throw new DataError("wrong SHA-1");
      scope.move();
      return new Content(file, digests, codec);
    } catch (error) {
      if (!(error instanceof DataError)) throw error;
      this.reporter.warn(`${quote(file.path)} is damaged, and is not used`);
      // The existing clients would serve it unchecked.
      if (inCache && this.cache.hasUsed(sha1) && file.isStillAtPath()) removeIfPossible(file.path);
    }
  }

  async #expand(file: OpenFile, codec: Codec, sha1: string): Promise<Content> {
    const { StagedFile } = await import("../disk/staging.ts");
    const { sweep } = await import("../disk/temporaries.ts");
    const destination = this.cache.prepare("tmp");
    await sweep(destination.folder);
    using staged = await StagedFile.create(destination, { mode: 0o444 });
    using task = this.reporter.task(`expanding ${sha1}`, file.stats.size);
    const digests = await file.hash(codec, task, staged.writable);
    if (digests.sha1 !== sha1) throw new DataError("wrong SHA-1");
    return await staged.publishContent(join(this.cache.root, sha1), digests);
  }
}
