// Index packs in the spec's form.
import { mapUntilFailure } from "../../../base/concurrency.ts";
import { ContaError } from "../../../base/errors.ts";
import { compareCodePoints } from "../../../base/text.ts";
import type { Span } from "../../../net/headers.ts";
import { sha256Hex } from "../../../streams/digests.ts";
import { canonicalJson } from "../format/canonical_json.ts";
import { type Data, utf8 } from "../format/cipher.ts";
import {
  ENVELOPE_AT,
  HEADER_LIMIT,
  HEADER_MEMBER,
  HEADER_STEP,
  MAGIC,
  MAGIC_AT,
  MEMBER_LIMIT,
} from "../format/index_layout.ts";
import { blobShard, childPath, packFileName, type PackName, pathShard } from "../format/names.ts";
import type { At, Change, Totals } from "../format/schemas.ts";
import { sign } from "../format/signatures.ts";
import { LOCAL_HEADER_BYTES } from "../format/zip.ts";
import type { RankedCommit } from "../read/queries.ts";
import type { Folder } from "../read/revision.ts";
import type { VaultFolder } from "./vault_folder.ts";

const GENERATIONS_PER_MEMBER = 1024;

export type CountedFolder = Folder & { totals: Totals };
type Member = [name: string, content: unknown];

/** A commit, with what it changed against its first parent. */
export interface Step {
  commit: RankedCommit;
  changes: readonly Change[];
}

/** Builds the index of one data pack. */
export class IndexWriter {
  readonly #dataPacks = new Map<string, number>();

  /** `locate` must know every blob and tree of the folders that are indexed. */
  constructor(
    private readonly vault: VaultFolder,
    private readonly dataPack: PackName,
    private readonly locate: (id: string) => (Span & { pack: PackName }) | undefined,
  ) {
    this.#positionOf(dataPack);
  }

  /** `folders` are those on changed paths, depth first. */
  writeCommit({ commit, changes }: Step, folders: readonly CountedFolder[]): Promise<void> {
    const placed = changes.map((change) =>
      change.op === "D" ? change : { ...change, at: this.#at(change.new_blob) }
    );
    return this.#write("commit", commit, [
      ["changes", {
        schema: "changes_v1",
        commit_id: commit.id,
        ...summaryOf(commit),
        changes: placed,
      }],
      ...folders.map((folder) => this.#folderMember(folder)),
    ]);
  }

  /** `history` is newest first, and `folders` are all of the head's, depth first. */
  async writeSnapshot(history: readonly Step[], folders: readonly CountedFolder[]): Promise<void> {
    const commits = history.map(({ commit }) => commit);
    const flat = new Map(
      folders.flatMap(({ path, files }) =>
        Array.from(files, ([name, file]) => [childPath(path, name), file] as const)
      ),
    );
    const dirs = new Map(folders.map(({ path, treeId }) => [path, treeId]));

    const [blobPaths, fileCommits] = [emptyShards(), emptyShards()];
    for (const [path, { blob_id }] of [...flat].sort(([a], [b]) => compareCodePoints(a, b))) {
      blobPaths.get(blobShard(blob_id))?.getOrInsert(blob_id, []).push(path);
    }
    const touching = new Map<string, string[]>();
    for (const { commit, changes } of history) {
      for (const { path } of changes) touching.getOrInsert(path, []).push(commit.id);
    }
    await mapUntilFailure(
      [...touching],
      64,
      async ([path, ids]) => fileCommits.get(await pathShard(path))?.set(path, ids),
    );

    const eras = Map.groupBy(
      commits.toReversed(),
      ({ generation }) => Math.floor(generation / GENERATIONS_PER_MEMBER),
    );
    await this.#write("snapshot", commits[0], [
      ["flat", { version: 2, tree_id: commits[0].tree_id, flat, dirs }],
      ...folders.map((folder) => this.#folderMember(folder)),
      ...Array.from(
        eras,
        (
          [era, each],
        ): Member => [
          `commits:${era}`,
          new Map(each.map((commit) => [commit.id, summaryOf(commit)])),
        ],
      ),
      ["commit-gen", new Map(commits.map(({ id, generation }) => [id, generation]))],
      ...Array.from(blobPaths, ([shard, content]): Member => [`blob-paths:${shard}`, content]),
      ...Array.from(fileCommits, ([shard, content]): Member => [`file-commits:${shard}`, content]),
    ]);
  }

  #positionOf(pack: PackName): number {
    return this.#dataPacks.getOrInsert(
      `${pack.folder}/${packFileName(pack)}`,
      this.#dataPacks.size,
    );
  }

  #at(id: string): At | undefined {
    const place = this.locate(id);
    return place && [this.#positionOf(place.pack), place.start, place.end - place.start];
  }

  #folderMember({ path, treeId, files, dirs, totals }: CountedFolder): Member {
    const placed = new Map(
      files.entries().map(([name, file]) => [name, { ...file, at: this.#at(file.blob_id) }]),
    );
    return [`folder:${path}`, {
      schema: "folder_v1",
      path,
      tree_id: treeId,
      files: placed,
      dirs,
      tree_at: this.#at(treeId),
      totals,
    }];
  }

  async #write(
    kind: "commit" | "snapshot",
    commit: RankedCommit,
    members: readonly Member[],
  ): Promise<void> {
    const { cipher, keyId, signingKey } = this.vault;
    const sealed = await mapUntilFailure(
      [...members.entries()],
      64,
      async ([at, [name, content]]) => {
        const plaintext = utf8(canonicalJson(content));
        const zipName = `index/${String(at + 1).padStart(6, "0")}`;
        return {
          name,
          zipName,
          sha256: await sha256Hex(plaintext),
          envelope: await cipher.sealDeflated(plaintext),
        };
      },
    );
    const sealHeader = async (reserved: number): Promise<Data> => {
      let end = MAGIC_AT + reserved;
      const rows = new Map(sealed.map(({ name, zipName, sha256, envelope: { length } }, at) => {
        end += LOCAL_HEADER_BYTES + zipName.length + length;
        return [name, [at + 1, end - length, length, sha256]];
      }));
      const header = {
        schema: "pack_index_v1",
        kind,
        commit_id: commit.id,
        ...summaryOf(commit),
        data_packs: [...this.#dataPacks.keys()],
        members: rows,
        author_key_id: keyId,
      };
      const signature = await sign(signingKey, canonicalJson(header));
      return await cipher.sealDeflated(utf8(canonicalJson({ ...header, signature })));
    };
    // The offsets depend on the room kept for the header, and the header's length on the offsets.
    const needed = (envelope: Data): number => ENVELOPE_AT - MAGIC_AT + envelope.length;
    let reserved = HEADER_STEP;
    let envelope = await sealHeader(reserved);
    while (needed(envelope) > reserved) {
      reserved = Math.ceil((needed(envelope) + 4096) / HEADER_STEP) * HEADER_STEP;
      envelope = await sealHeader(reserved);
    }
    if (reserved > HEADER_LIMIT || sealed.some((member) => member.envelope.length > MEMBER_LIMIT)) {
      throw new ContaError(
        "the folder has more entries than an index pack can hold: split it into several vaults",
      );
    }
    const header = Buffer.alloc(reserved);
    header.set(envelope, header.writeUInt32BE(envelope.length, MAGIC.copy(header)));
    await this.vault.writePack({ ...this.dataPack, isIndex: true }, (zip) => {
      zip.add(HEADER_MEMBER, header);
      for (const member of sealed) zip.add(member.zipName, member.envelope);
    });
  }
}

function summaryOf({ parents, generation, timestamp_ms, tree_id }: RankedCommit): object {
  return { parents, generation, timestamp_ms, tree_id };
}

function emptyShards(): Map<string, Map<string, string[]>> {
  return new Map(
    Array.from({ length: 256 }, (_, shard) => [shard.toString(16).padStart(2, "0"), new Map()]),
  );
}
