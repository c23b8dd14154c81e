import { realpathSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { ContaError, DiskError, ignoring } from "../../../base/errors.ts";
import { totalSize } from "../../../base/reporter.ts";
import { counted, printable, quote } from "../../../base/text.ts";
import type { Services } from "../../../cache/services.ts";
import { isInside } from "../../../disk/paths.ts";
import { StagedFile } from "../../../disk/staging.ts";
import type { Span } from "../../../net/headers.ts";
import { sha256Hex } from "../../../streams/digests.ts";
import { canonicalJson, spacedJson } from "../format/canonical_json.ts";
import { type Data, utf8 } from "../format/cipher.ts";
import { childPath, DATA_MEMBER_PREFIX, objectId, type PackName } from "../format/names.ts";
import type { FileInfo } from "../format/schemas.ts";
import { sign } from "../format/signatures.ts";
import { byName, TreeCodec } from "../format/trees.ts";
import type { Keys } from "../keys.ts";
import { readState } from "../read/checkout_state.ts";
import { byPath, changeOf } from "../read/diff.ts";
import type { ObjectStore } from "../read/object_store.ts";
import { flatMap, rank, type RankedCommit } from "../read/queries.ts";
import { Revision } from "../read/revision.ts";
import { Trust } from "../read/trust.ts";
import { Vault } from "../read/vault.ts";
import { checkoutBaseline, merge, wholeFolderBaseline } from "./baseline.ts";
import { BlobWriter } from "./blobs.ts";
import { buildFolders } from "./folders.ts";
import { type CountedFolder, IndexWriter, type Step } from "./index_writer.ts";
import { scanFolder } from "./local_folder.ts";
import { loadStamps, saveStamps } from "./stamps.ts";
import { VaultFolder } from "./vault_folder.ts";

export interface PushOptions {
  vault: string;
  folder: string;
  keys: Keys;
  signers: readonly string[];
  message?: string;
  /** Replace the vault's files, whoever has pushed since this folder last was. */
  force?: boolean;
}

/** Commits `folder`. Resolves to the head's id, which is the old one if nothing has changed. */
export async function push(services: Services, options: PushOptions): Promise<string> {
  const { cache, reporter } = services;
  const { keys, signers, folder } = options;
  refuseNesting(options);
  const local = scanFolder(folder, reporter);
  using target = await VaultFolder.lock(reporter, options.vault, keys);
  const self = target.signingKey.publicKey.fingerprint;
  using vault = await target.hasHead()
    ? await Vault.open(services, options.vault, keys.cipher, { signers, self })
    : undefined;
  const parent = vault && new Revision(vault, await vault.select());
  const trust = vault?.trust ??
    await Trust.load(services, pathToFileURL(options.vault), await keys.cipher.refPath(), []);
  const history = parent ? rank(await parent.source.commits.ancestry(parent.commit.id)) : [];
  if (target.wasRelisted) await target.publish(history.map(({ id }) => id), false);

  const before = parent ? await flatMap(parent) : new Map<string, FileInfo>();
  const state = vault && await readState(folder, keys.cipher.vaultId, vault);
  const recordPath = `${trust.path}.${await sha256Hex(realpathSync(folder))}`;
  const baseline = typeof state === "object"
    ? checkoutBaseline(folder, state, local)
    : await wholeFolderBaseline(cache, keys.cipher, recordPath, parent, before);
  const inVault = (path: string): string => childPath(baseline.folder, path);
  const known = (path: string): FileInfo[] =>
    [...baseline.files.get(inVault(path)) ?? [], before.get(inVault(path)) ?? []].flat();

  using scratch = await StagedFile.scratch(target.destination);
  const stampsPath = `${recordPath}.stamps`;
  const stamps = await loadStamps(stampsPath, keys.cipher);
  const blobs = new BlobWriter(folder, keys, scratch, baseline.hashes, stamps);
  using task = reporter.task(
    `encrypting ${printable(folder)}`,
    totalSize(local.map(({ stats }) => stats)),
  );
  const mine = await blobs.store(local, known, task);
  task[Symbol.dispose]();
  ignoring(DiskError, () => cache.prepare("trust"));
  await saveStamps(stampsPath, keys.cipher, stamps, (path) => mine.has(path));
  const after = await merge(
    before,
    baseline,
    new Map(mine.entries().map(([path, file]) => [inVault(path), file])),
  );
  const paths = new Set([...before.keys(), ...after.keys()]);
  const changes = byPath(
    [...paths].flatMap((path) => changeOf(path, before.get(path), after.get(path))),
  );
  if (parent && changes.length === 0) {
    await baseline.save(mine, parent.commit.id);
    reporter.note("nothing has changed, so no commit was made");
    return parent.commit.id;
  }
  if (baseline.objection && !options.force) throw baseline.objection;

  const { folders, trees } = await buildFolders(after, changes, parent, new TreeCodec(keys.cipher));
  const { commit, envelope } = await makeCommit(
    target,
    folders[0].treeId,
    history.at(0),
    options.message,
  );
  using newBlobs = scratch.open();
  const envelopeOf = (id: string): Data | undefined => {
    const span = blobs.spans.get(id);
    if (span) return newBlobs.read(span.start, span.end - span.start);
    return id === commit.id ? envelope : trees.get(id);
  };
  await writePacks(target, { commit, changes }, folders, envelopeOf, vault?.objects);
  await target.publish([commit, ...history].map(({ id }) => id), true);

  await baseline.save(mine, commit.id);
  if (!vault) trust.reset();
  trust.include(self);
  trust.sawHead(commit.id);
  await trust.save();
  reporter.note(
    `committed ${counted(changes.length, "change")} (file modes and empty folders are not kept)`,
  );
  return commit.id;
}

function refuseNesting({ vault, folder }: PushOptions): void {
  if (isInside(vault, folder)) {
    throw new ContaError(
      `the vault ${quote(vault)} lies inside the folder being pushed: keep it elsewhere`,
    );
  }
  if (isInside(folder, vault)) {
    throw new ContaError(
      `${
        quote(folder)
      } lies inside the vault, and would be uploaded in the clear: keep it elsewhere`,
    );
  }
}

/** The commit's data pack and its index. `envelopeOf` gives what is new, and `older` has the rest. */
async function writePacks(
  target: VaultFolder,
  step: Step,
  folders: readonly CountedFolder[],
  envelopeOf: (id: string) => Data | undefined,
  older: ObjectStore | undefined,
): Promise<void> {
  const { id: commit } = step.commit;
  const blobIds = folders.flatMap(({ files }) => byName(files).map(([, { blob_id }]) => blob_id));
  const spans = new Map<string, Span>();
  const name = {
    isIndex: false,
    folder: older ? "commits" : "snapshots",
    epoch: target.nextEpoch(commit),
    commit,
  } as const;
  const pack = await target.writePack(name, (zip) => {
    for (const id of new Set([commit, ...folders.map(({ treeId }) => treeId), ...blobIds])) {
      const envelope = envelopeOf(id);
      if (envelope) spans.set(id, zip.add(DATA_MEMBER_PREFIX + id, envelope));
    }
  });
  const located = new Map<string, Span & { pack: PackName }>(
    spans.entries().map(([id, span]) => [id, { pack, ...span }]),
  );
  for (const id of blobIds) {
    const place = located.get(id) ?? await older?.locate(id);
    if (place) located.set(id, place);
  }
  const index = new IndexWriter(target, pack, (id) => located.get(id));
  await (older ? index.writeCommit(step, folders) : index.writeSnapshot([step], folders));
}

async function makeCommit(
  target: VaultFolder,
  tree_id: string,
  parent: RankedCommit | undefined,
  message: string | undefined,
): Promise<{ commit: RankedCommit; envelope: Data }> {
  const { cipher, keyId, signingKey } = target;
  const fields = {
    schema: "commit_v1" as const,
    tree_id,
    parents: parent ? [parent.id] : [],
    timestamp_ms: Date.now(),
    message_enc: message === undefined ? null : (await cipher.seal(utf8(message))).toBase64(),
    branch_id: await target.introduceSigner(),
    author_key_id: keyId,
    author_signature: null,
    attestations: [],
  };
  const signed = { ...fields, signature: await sign(signingKey, canonicalJson(fields, "utf-16")) };
  const envelope = await cipher.seal(utf8(spacedJson(signed)));
  return {
    commit: { ...signed, id: await objectId(envelope), generation: (parent?.generation ?? 0) + 1 },
    envelope,
  };
}
