import type { Digests } from "../../../streams/digests.ts";
import type { FileInfo } from "../format/schemas.ts";
import type { Contents } from "./contents.ts";

/**
 * The SHA-256 of a vault's blobs. A tree gives only 48 bits of it, and two files can be made to
 * share those, so nothing is replaced or left out on their word alone.
 */
export class BlobHashes {
  readonly #known: Map<string, string>;

  constructor(private readonly contents: Contents | undefined, known: Iterable<[string, string]>) {
    this.#known = new Map(known);
  }

  note({ blob_id }: FileInfo, sha256: string): void {
    this.#known.set(blob_id, sha256);
  }

  /** Reads those of `files` whose hash is not yet known. */
  async learn(files: readonly FileInfo[]): Promise<void> {
    const unknown = files.filter(({ blob_id }) => !this.#known.has(blob_id));
    await this.contents?.eachFile(unknown, (file, _content, sha256) => this.note(file, sha256));
  }

  of({ blob_id }: FileInfo): string | undefined {
    return this.#known.get(blob_id);
  }

  /** What is known of `files`, for a later run. */
  entriesFor(files: Iterable<FileInfo>): [blobId: string, sha256: string][] {
    return [...files].flatMap((file): [string, string][] => {
      const sha256 = this.of(file);
      return sha256 ? [[file.blob_id, sha256]] : [];
    });
  }
}

/** Whether the tree's size and short hash fit. If they do not, the contents surely differ. */
export function mayHold(
  file: FileInfo,
  { size, sha256 }: Pick<Digests, "size" | "sha256">,
): boolean {
  return file.size === size && sha256.startsWith(file.content_hash);
}
