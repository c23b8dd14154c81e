import { unlinkSync } from "node:fs";
import { join } from "node:path";
import { bestEffort, DataError, DiskError } from "../base/errors.ts";
import type { Reporter } from "../base/reporter.ts";
import { quote } from "../base/text.ts";
import type { Cache } from "../cache/cache.ts";
import type { Config } from "../config.ts";
import { Content, OpenFile } from "../disk/open_file.ts";
import { type BlobReference, matches } from "./reference.ts";

/** What the caller needs: the bytes, however they are stored, or a plain file with a path. */
export type Form = "bytes" | "path";

/** Blobs that are already on this machine, in the cache or the search paths. */
export class LocalCopies {
  constructor(
    private readonly config: Config,
    private readonly cache: Cache,
    private readonly reporter: Reporter,
  ) {}

  /** The file named `sha1`, if hashing shows that it is the one wanted. */
  async find(sha1: string, wanted: BlobReference, form: Form): Promise<Content | undefined> {
    for (const folder of [this.cache.root, ...this.config.searchPaths]) {
      for (const gzipped of [false, true]) {
        using scope = new DisposableStack();
        const file = scope.use(OpenFile.tryOpen(join(folder, gzipped ? `${sha1}.gz` : sha1)));
        if (!file) continue;
        const inCache = folder === this.cache.root;
        const expand = gzipped && (form === "path" || !this.config.compressedCache || !inCache);
        const content = await this.#read(file, gzipped, expand, sha1, form);
        if (content?.file !== file) scope.use(content);
        if (content?.digests.sha1 !== sha1) {
          this.reporter.warn(`${quote(file.path)} is damaged, and is not used`);
          // The existing clients would serve it unchecked.
          if (inCache && file.isStillAtPath()) bestEffort(() => unlinkSync(file.path));
        } else if (matches(wanted, content.digests)) {
          scope.move();
          if (content.file !== file) file[Symbol.dispose]();
          this.cache.noteBlobUse(content.digests);
          return content;
        }
        // Otherwise the file is sound and the index that named it is wrong.
      }
    }
  }

  /** Undefined where a gzip file does not inflate. */
  async #read(
    file: OpenFile,
    gzipped: boolean,
    expand: boolean,
    sha1: string,
    form: Form,
  ): Promise<Content | undefined> {
    try {
      if (expand) return await this.#expand(file, sha1);
      const digests = await this.cache.receipts.digestsOf(file, gzipped ? "gzip" : "plain");
      return new Content(file, digests, gzipped);
    } catch (error) {
      if (error instanceof DataError) return undefined;
      // A hit needs no successful write, and the bytes can be had without a plain copy.
      if (!(error instanceof DiskError && expand && form === "bytes")) throw error;
      return this.#read(file, gzipped, false, sha1, form);
    }
  }

  async #expand(file: OpenFile, sha1: string): Promise<Content> {
    const { StagedFile, sweep } = await import("../disk/staging.ts");
    const { hashFile } = await import("../disk/hash_file.ts");
    const place = this.cache.place("tmp");
    await sweep(place.folder);
    using staged = await StagedFile.create(place, { mode: 0o444 });
    using task = this.reporter.task(`expanding ${sha1}`, file.stats.size);
    const digests = await hashFile(file, true, { task, sink: staged.fill });
    if (digests.sha1 !== sha1) throw new DataError("wrong SHA-1");
    return await staged.publishContent(join(this.cache.root, sha1), digests);
  }
}
