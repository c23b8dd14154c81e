import { DataError } from "../../../base/errors.ts";
import { compareCodePoints, quote } from "../../../base/text.ts";
import { isSafeName } from "../../../worktree/names.ts";
import { spacedJson } from "./canonical_json.ts";
import { type Cipher, type Data, utf8 } from "./cipher.ts";
import { decode, type FileInfo, TreeObject } from "./schemas.ts";

/** A folder's children by name. A subfolder is its tree's id. */
export interface Tree {
  files: Map<string, FileInfo>;
  dirs: Map<string, string>;
}

export function byName<T>(children: Iterable<[string, T]>): [string, T][] {
  return [...children].sort(([a], [b]) => compareCodePoints(a, b));
}

/** Names, sizes and types repeat across a vault, so each is encrypted or decrypted only once. */
export class TreeCodec {
  readonly #sealed = new Map<string, Promise<string>>();
  readonly #opened = new Map<string, Promise<string>>();

  constructor(private readonly cipher: Cipher) {}

  async seal({ files, dirs }: Tree): Promise<Data> {
    const entry = async (
      name: string,
      tree_id: string | null,
      file?: FileInfo,
    ): Promise<object> => ({
      blob_id: file?.blob_id ?? null,
      tree_id,
      name_enc: await this.#sealText(name),
      size_enc: file ? await this.#sealText(String(file.size)) : null,
      content_hash_enc: file ? await this.#sealText(file.content_hash) : null,
      content_type_enc: file?.content_type ? await this.#sealText(file.content_type) : null,
      large: file?.large ?? false,
    });
    const entries = await Promise.all([
      ...byName(files).map(([name, file]) => entry(name, null, file)),
      ...byName(dirs).map(([name, id]) => entry(name, id)),
    ]);
    return await this.cipher.sealDeterministic(utf8(spacedJson({ schema: "tree_v1", entries })));
  }

  async open(envelope: Data, id: string): Promise<Tree> {
    const what = `the tree ${id}`;
    const text = (base64: string): Promise<string> =>
      this.#opened.getOrInsertComputed(
        base64,
        () => this.cipher.openText(base64, `an entry of ${what}`),
      );
    const tree: Tree = { files: new Map(), dirs: new Map() };
    for (const entry of decode(TreeObject, await this.cipher.open(envelope, what), what).entries) {
      const name = await text(entry.name_enc);
      if (!isSafeName(name) || tree.files.has(name) || tree.dirs.has(name)) {
        throw new DataError(`${what} has the unsafe or repeated name ${quote(name)}`);
      }
      if (typeof entry.blob_id !== "string") {
        tree.dirs.set(name, entry.tree_id);
        continue;
      }
      const size = await text(entry.size_enc);
      if (!/^\d{1,15}$/.test(size)) {
        throw new DataError(`${what} gives ${quote(name)} no valid size`);
      }
      tree.files.set(name, {
        blob_id: entry.blob_id,
        size: Number(size),
        content_hash: await text(entry.content_hash_enc),
        content_type: entry.content_type_enc
          ? await text(entry.content_type_enc)
          : "application/octet-stream",
        large: entry.large,
      });
    }
    return tree;
  }

  #sealText(text: string): Promise<string> {
    return this.#sealed.getOrInsertComputed(
      text,
      async () => (await this.cipher.sealDeterministic(utf8(text))).toBase64(),
    );
  }
}
