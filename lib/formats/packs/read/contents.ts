import { DataError } from "../../../base/errors.ts";
import { sha256Hex } from "../../../streams/digests.ts";
import type { Cipher, Data } from "../format/cipher.ts";
import type { FileInfo } from "../format/schemas.ts";
import { type Tree, TreeCodec } from "../format/trees.ts";
import type { ObjectStore } from "./object_store.ts";

/** A vault's trees and files, decrypted and verified. */
export class Contents {
  readonly #codec: TreeCodec;
  readonly #trees = new Map<string, Tree>();

  constructor(private readonly objects: ObjectStore, private readonly cipher: Cipher) {
    this.#codec = new TreeCodec(cipher);
  }

  /** In the order of `ids`, read with neighbouring ranges joined. */
  async trees(ids: readonly string[]): Promise<Tree[]> {
    const unread = ids.filter((id) => !this.#trees.has(id));
    await this.objects.each(unread, true, async (id, envelope) => {
      this.#trees.set(id, await this.#codec.open(envelope, id));
    });
    return ids.flatMap((id) => this.#trees.get(id) ?? []);
  }

  /** Gives `use` the content of each of `files`, checked against what its tree says of it. */
  async eachFile<T extends FileInfo>(
    files: readonly T[],
    use: (file: T, content: Data, sha256: string) => void | Promise<void>,
  ): Promise<void> {
    const byBlob = Map.groupBy(files, ({ blob_id }) => blob_id);
    await this.objects.each(byBlob.keys(), false, async (id, envelope) => {
      const holders = byBlob.get(id) ?? [];
      const content = await this.cipher.openBlob(envelope, holders[0].size, `the blob ${id}`);
      const sha256 = await sha256Hex(content);
      for (const file of holders) {
        if (content.length !== file.size || sha256.slice(0, 12) !== file.content_hash) {
          throw new DataError(
            `the blob ${id} does not have the size and content hash that its tree gives`,
          );
        }
        await use(file, content, sha256);
      }
    });
  }
}
