import { ContaError } from "../../../base/errors.ts";
import type { Reporter } from "../../../base/reporter.ts";
import { counted, quote } from "../../../base/text.ts";
import type { Services } from "../../../cache/services.ts";
import { statIfAny } from "../../../disk/open_file.ts";
import type { Span } from "../../../net/headers.ts";
import { DATA_MEMBER_PREFIX, type PackName } from "../format/names.ts";
import { byName } from "../format/trees.ts";
import type { Keys } from "../keys.ts";
import type { Contents } from "../read/contents.ts";
import { changesOf } from "../read/diff.ts";
import { rank, type RankedCommit } from "../read/queries.ts";
import {
  addTotals,
  type FolderRef,
  ownTotals,
  Revision,
  type RevisionSource,
  subfoldersOf,
} from "../read/revision.ts";
import { Vault } from "../read/vault.ts";
import { inBatches } from "./blobs.ts";
import { type CountedFolder, IndexWriter, type Step } from "./index_writer.ts";
import { VaultFolder } from "./vault_folder.ts";

/** Writes a snapshot of the head with all its history, and archives every older pack. */
export async function compact(
  services: Services,
  path: string,
  keys: Keys,
  signers: readonly string[],
): Promise<void> {
  if (!path.includes("://") && !statIfAny(path)) {
    throw new ContaError(`there is no vault ${quote(path)}: start one with "conta pack push"`);
  }
  using target = await VaultFolder.lock(services.reporter, path, keys);
  const self = target.signingKey.publicKey.fingerprint;
  using vault = await Vault.open(services, path, keys.cipher, { signers, self });
  const head = await vault.select();
  const commits = rank(await vault.commits.ancestry(head.id));

  // After a compaction that was cut short, or with no commit since the last, the snapshot is there.
  const existing = (await vault.indexes.of(head, "snapshot"))?.pack;
  const snapshot = existing?.folder === "snapshots"
    ? existing
    : await writeSnapshot(vault, target, commits, services.reporter);
  const ids = commits.map(({ id }) => id);
  // Listed before anything moves, so that a crash leaves a manifest from which the head can be read.
  await target.publish(ids, false);
  const older = target.packs().filter(({ folder, epoch, commit }) =>
    folder !== "archive" &&
    !(folder === "snapshots" && epoch === snapshot.epoch && commit === head.id)
  );
  for (const pack of older) target.archive(pack);
  await target.publish(ids, false);
  await vault.trust.save();
  services.reporter.note(
    `the snapshot is at ${head.id}; archived ${counted(older.length, "pack")}`,
  );
}

async function writeSnapshot(
  vault: RevisionSource,
  target: VaultFolder,
  commits: readonly RankedCommit[],
  reporter: Reporter,
): Promise<PackName> {
  const [head] = commits;
  const folders = await foldersOf(new Revision(vault, head));
  const history: Step[] = [];
  for (const commit of commits) history.push({ commit, changes: await changesOf(vault, commit) });
  const order = new Set([
    ...commits.map(({ id }) => id).sort(),
    ...folders.map(({ treeId }) => treeId),
    ...folders.flatMap(({ files }) => byName(files).map(([, { blob_id }]) => blob_id)),
    ...[...await reachable(vault.contents, commits)].sort(),
  ]);
  const sized: { id: string; size: number }[] = [];
  for (const id of order) {
    const place = await vault.objects.locate(id);
    const size = place
      ? place.end - place.start
      : vault.listing.files.get(DATA_MEMBER_PREFIX + id)?.size;
    sized.push({ id, size: size ?? 0 });
  }

  await target.introduceSigner();
  const spans = new Map<string, Span>();
  using task = reporter.task(
    "writing the snapshot",
    sized.reduce((sum, { size }) => sum + size, 0),
  );
  const name = {
    isIndex: false,
    folder: "snapshots",
    epoch: target.nextEpoch(head.id),
    commit: head.id,
  } as const;
  const pack = await target.writePack(name, async (zip) => {
    for (const batch of inBatches(sized, ({ size }) => size)) {
      const envelopes = await vault.objects.read(
        batch.map(({ id }) => id),
        false,
        (envelope) => envelope,
      );
      for (const { id, size } of batch) {
        const envelope = envelopes.get(id);
        if (envelope) spans.set(id, zip.add(DATA_MEMBER_PREFIX + id, envelope));
        task.advance(size);
      }
    }
  });
  await new IndexWriter(target, pack, (id) => {
    const span = spans.get(id);
    return span && { pack, ...span };
  }).writeSnapshot(history, folders);
  return pack;
}

/** Depth first, with totals counted afresh. */
async function foldersOf(revision: Revision): Promise<CountedFolder[]> {
  const all = await revision.subtree(await revision.requireFolder(""));
  const byPath = new Map(all.map((folder) => [folder.path, folder]));
  const order: CountedFolder[] = [];
  function visit({ path }: FolderRef): CountedFolder[] {
    const folder = byPath.get(path);
    if (!folder) return [];
    const own = { ...folder, totals: ownTotals(folder) };
    order.push(own);
    for (const child of subfoldersOf(folder).flatMap(visit)) addTotals(own.totals, child.totals);
    return [own];
  }
  visit(all[0]);
  return order;
}

/** The trees and blobs of all the commits. */
async function reachable(
  contents: Contents,
  commits: readonly RankedCommit[],
): Promise<Set<string>> {
  const ids = new Set<string>();
  for (let level = commits.map(({ tree_id }) => tree_id); level.length > 0;) {
    const fresh = [...new Set(level).difference(ids)];
    for (const id of fresh) ids.add(id);
    const trees = await contents.trees(fresh);
    for (const { files } of trees) for (const { blob_id } of files.values()) ids.add(blob_id);
    level = trees.flatMap(({ dirs }) => [...dirs.values()]);
  }
  return ids;
}
