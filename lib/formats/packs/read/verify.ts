// `pack verify`: every listed file, every object, and every claim of every index.
import * as v from "valibot";
import { ContaError, DataError } from "../../../base/errors.ts";
import { Findings } from "../../../base/findings.ts";
import type { Reporter } from "../../../base/reporter.ts";
import { quote } from "../../../base/text.ts";
import { blobShard, childPath, hasId } from "../format/names.ts";
import {
  type At,
  BlobPathsMember,
  type Change,
  ChangesMember,
  type Commit,
  FileCommitsMember,
  type FileInfo,
  FlatMember,
  FolderMember,
  NewerSchemaError,
  type Totals,
} from "../format/schemas.ts";
import { diffCommit, diffTrees } from "./diff.ts";
import type { VaultHost } from "./host.ts";
import type { Pack } from "./listing.ts";
import type { ObjectStore } from "./object_store.ts";
import { type IndexSource, PackIndex } from "./pack_index.ts";
import { applyChanges, rank } from "./queries.ts";
import { addTotals, agrees, ownTotals, type RevisionSource } from "./revision.ts";
import type { Vault } from "./vault.ts";

export async function verifyVault(
  vault: Vault,
  head: Commit,
  reporter: Reporter,
): Promise<{ commits: number; packs: number }> {
  const findings = new Findings();
  const attempt = (check: () => Promise<void>): Promise<void> =>
    check().catch((error: unknown) => {
      if (!(error instanceof ContaError)) throw error;
      if (error instanceof NewerSchemaError) reporter.warn(`not checked: ${error.message}`);
      else findings.problems.add(error.message.trim());
    });
  const { files, dataPacks, indexPacks } = vault.listing;
  // A killed push leaves the manifest ahead of the ref, which has been decrypted already.
  const listed = [...files.values()].filter(({ path }) =>
    path.startsWith("bare/") && !path.startsWith("bare/refs/")
  );
  for (const file of listed) {
    await attempt(async () => {
      const sha256 = await vault.host.readWhole(file);
      if (file.sha256 && sha256 !== file.sha256) {
        throw new DataError(`${file.path}: does not match its SHA-256 in manifest.json`);
      }
    });
  }
  for (const pack of dataPacks) await attempt(() => verifyMembers(vault.host, vault.objects, pack));

  const commits = await vault.commits.ancestry(head.id);
  const checker = new IndexChecker(vault);
  await attempt(async () => {
    // Every blob enters the history through some commit's changes.
    const added: FileInfo[] = [];
    for (const commit of commits.values()) {
      if (commit.message_enc) {
        await vault.cipher.openText(commit.message_enc, `the message of ${commit.id}`);
      }
      for (const file of applyChanges(new Map(), await checker.changesOf(commit)).values()) {
        added.push(file);
      }
    }
    using task = reporter.task(
      "decrypting every file",
      added.reduce((sum, { size }) => sum + size, 0),
    );
    await vault.contents.eachFile(added, ({ size }) => task.advance(size));
  });
  for (const pack of indexPacks) {
    const commit = commits.get(pack.commit);
    if (commit) await attempt(() => checker.check(pack, commit));
  }
  findings.throwIfAny("Upload those files again from the publisher's copy.");
  return { commits: commits.size, packs: dataPacks.length + indexPacks.length };
}

async function verifyMembers(host: VaultHost, objects: ObjectStore, pack: Pack): Promise<void> {
  const members = Array.from(await objects.directoryOf(pack), ([id, span]) => ({ id, ...span }));
  await host.readEach(pack, members, false, async ({ id }, envelope) => {
    if (!await hasId(envelope, id)) throw new DataError(`the object ${id} does not match its id`);
  });
}

/** Holds each index to what the trees say. */
class IndexChecker {
  readonly #changes = new Map<string, Promise<Change[]>>();
  readonly #totals = new Map<string, Totals>();

  constructor(private readonly vault: RevisionSource & IndexSource) {}

  changesOf(commit: Commit): Promise<Change[]> {
    return this.#changes.getOrInsertComputed(commit.id, () => diffCommit(this.vault, commit));
  }

  async check(pack: Pack, commit: Commit): Promise<void> {
    const index = await PackIndex.open(this.vault, pack, commit);
    // Fails if readers would have to rely on a signer that they do not accept.
    await this.vault.indexes.of(commit, index.header.kind);
    const names = [...index.header.members.keys()];
    const named = (prefix: string): string[] => names.filter((name) => name.startsWith(prefix));
    const expect = (member: string, found: Iterable<string>, right: Iterable<string>): void => {
      if (new Set(found).symmetricDifference(new Set(right)).size === 0) return;
      throw new DataError(`${pack.path}: the member ${quote(member)} disagrees with the trees`);
    };
    await index.members(names.filter((name) => /^commit(s:|-gen$)/.test(name)), v.unknown());
    for (const [name, member] of await index.members(named("folder:"), FolderMember)) {
      expect(name, await this.#folderFaults(index, member), []);
    }

    if (index.header.kind === "commit") {
      const line = (change: Change): string =>
        JSON.stringify([change.path, change.op, change.op !== "D" && change.new_blob]);
      const member = await index.member("changes", ChangesMember);
      return expect(
        "changes",
        member?.changes.map(line) ?? [],
        (await this.changesOf(commit)).map(line),
      );
    }
    const files = applyChanges(
      new Map(),
      await diffTrees(this.vault.contents, undefined, commit.tree_id),
    );
    const lines = (flat: Map<string, FileInfo>): string[] =>
      Array.from(flat, ([path, file]) => childPath(file.blob_id, path));
    expect(
      "flat",
      lines((await index.member("flat", FlatMember))?.flat ?? new Map()),
      lines(files),
    );
    const blobPaths = [...await index.members(named("blob-paths:"), BlobPathsMember)].flatMap((
      [name, shard],
    ) =>
      [...shard].flatMap(([id, paths]) =>
        paths.map((path) => childPath(name.endsWith(blobShard(id)) ? id : name, path))
      )
    );
    expect("blob-paths", blobPaths, lines(files));

    const ancestry = rank(await this.vault.commits.ancestry(commit.id));
    const touches: string[][] = [];
    for (const each of ancestry) {
      touches.push((await this.changesOf(each)).map(({ path }) => childPath(each.id, path)));
    }
    const fileCommits = [
      ...(await index.members(named("file-commits:"), FileCommitsMember)).values(),
    ]
      .flatMap((shard) =>
        [...shard].flatMap(([path, ids]) => ids.map((id) => childPath(id, path)))
      );
    expect("file-commits", fileCommits, touches.flat());
  }

  async #folderFaults(index: PackIndex, member: FolderMember): Promise<string[]> {
    const [tree] = await this.vault.contents.trees([member.tree_id]);
    const { files, bytes, folders } = await this.#totalsOf(member.tree_id);
    const faults = agrees(member, tree) ? [] : ["children"];
    if (
      files !== member.totals.files || bytes !== member.totals.bytes ||
      folders !== member.totals.folders
    ) faults.push("totals");
    const placed: [string, At | null | undefined][] = [[member.tree_id, member.tree_at]];
    for (const { blob_id, at } of member.files.values()) placed.push([blob_id, at]);
    for (const [id, at] of placed) {
      const place = index.locate(at);
      const span = place && (await this.vault.objects.directoryOf(place.pack)).get(id);
      if (place && (span?.start !== place.start || span.end !== place.end)) faults.push("at");
    }
    return faults;
  }

  async #totalsOf(treeId: string): Promise<Totals> {
    const known = this.#totals.get(treeId);
    if (known) return known;
    const [tree] = await this.vault.contents.trees([treeId]);
    const totals = ownTotals(tree);
    for (const id of tree.dirs.values()) addTotals(totals, await this.#totalsOf(id));
    this.#totals.set(treeId, totals);
    return totals;
  }
}
