import { pathToFileURL } from "node:url";
import { ContaError } from "../../../base/errors.ts";
import { counted, printable, quote } from "../../../base/text.ts";
import type { Services } from "../../../cache/services.ts";
import { isInside } from "../../../disk/paths.ts";
import { StagedFile } from "../../../disk/staging.ts";
import type { Span } from "../../../net/headers.ts";
import { canonicalJson, spacedJson } from "../format/canonical_json.ts";
import { type Data, utf8 } from "../format/cipher.ts";
import { childPath, DATA_MEMBER_PREFIX, objectId } from "../format/names.ts";
import type { FileInfo } from "../format/schemas.ts";
import { sign } from "../format/signatures.ts";
import { TreeCodec } from "../format/trees.ts";
import type { Keys } from "../keys.ts";
import { byPath, changeOf } from "../read/diff.ts";
import type { PackSpan } from "../read/object_store.ts";
import { flatMap, rank, type RankedCommit } from "../read/queries.ts";
import { Revision } from "../read/revision.ts";
import { Trust } from "../read/trust.ts";
import { Vault } from "../read/vault.ts";
import { BlobWriter } from "./blobs.ts";
import { buildFolders } from "./folders.ts";
import { IndexWriter } from "./index_writer.ts";
import { depthFirst, scanFolder } from "./local_folder.ts";
import { VaultFolder } from "./vault_folder.ts";

export interface PushOptions {
  vault: string;
  folder: string;
  keys: Keys;
  signers: readonly string[];
  message?: string;
}

/** Commits `folder`. Resolves to the head's id, which is the old one if nothing has changed. */
export async function push(services: Services, options: PushOptions): Promise<string> {
  const { reporter } = services;
  const { keys, signers } = options;
  if (isInside(options.vault, options.folder)) {
    throw new ContaError(
      `the vault ${quote(options.vault)} lies inside the folder being pushed: keep it elsewhere`,
    );
  }
  if (isInside(options.folder, options.vault)) {
    throw new ContaError(
      `${
        quote(options.folder)
      } lies inside the vault, and would be uploaded in the clear: keep it elsewhere`,
    );
  }
  const local = depthFirst(scanFolder(options.folder, reporter));
  using target = await VaultFolder.lock(reporter, options.vault, keys);
  const self = target.signingKey.publicKey.fingerprint;
  using vault = await target.hasHead()
    ? await Vault.open(services, options.vault, keys.cipher, { signers, self })
    : undefined;
  const parent = vault && new Revision(vault, await vault.select());

  const before = parent ? await flatMap(parent) : new Map<string, FileInfo>();
  const listed = local.flatMap(({ path, files }) =>
    Array.from(files, ([name, { size }]) => ({ path: childPath(path, name), size }))
  );
  using scratch = await StagedFile.scratch(target.destination);
  const blobs = new BlobWriter(options.folder, keys, scratch);
  using task = reporter.task(
    `encrypting ${printable(options.folder)}`,
    listed.reduce((sum, { size }) => sum + size, 0),
  );
  const after = await blobs.store(listed, before, task);
  task[Symbol.dispose]();
  const paths = new Set([...before.keys(), ...after.keys()]);
  const changes = byPath(
    [...paths].flatMap((path) => changeOf(path, before.get(path), after.get(path))),
  );
  if (parent && changes.length === 0) {
    reporter.note("nothing has changed, so no commit was made");
    return parent.commit.id;
  }

  const { folders, trees } = await buildFolders(
    local,
    after,
    changes,
    parent,
    new TreeCodec(keys.cipher),
  );
  const history = parent ? rank(await parent.source.commits.ancestry(parent.commit.id)) : [];
  const { commit, envelope } = await makeCommit(
    target,
    folders[0].treeId,
    history.at(0),
    options.message,
  );

  const spans = new Map<string, Span>();
  using envelopes = scratch.open();
  const name = {
    isIndex: false,
    folder: parent ? "commits" : "snapshots",
    epoch: target.nextEpoch(commit.id),
    commit: commit.id,
  } as const;
  const pack = await target.writePack(name, (zip) => {
    const add = (id: string, bytes: () => Data | undefined): void => {
      const data = spans.has(id) ? undefined : bytes();
      if (data) spans.set(id, zip.add(DATA_MEMBER_PREFIX + id, data));
    };
    add(commit.id, () => envelope);
    for (const { treeId } of folders) add(treeId, () => trees.get(treeId));
    for (const { blob_id } of after.values()) {
      const span = blobs.spans.get(blob_id);
      add(blob_id, () => span && envelopes.read(span.start, span.end - span.start));
    }
  });

  const older = new Map<string, PackSpan>();
  for (const { blob_id } of folders.flatMap(({ files }) => [...files.values()])) {
    if (vault && !spans.has(blob_id)) older.set(blob_id, await vault.objects.locate(blob_id));
  }
  const index = new IndexWriter(target, pack, (id) => {
    const span = spans.get(id);
    return span ? { pack, ...span } : older.get(id);
  });
  await (parent
    ? index.writeCommit({ commit, changes }, folders)
    : index.writeSnapshot([{ commit, changes }], folders));
  await target.publish([commit, ...history].map(({ id }) => id), true);

  const trust = vault?.trust ??
    await Trust.load(services, pathToFileURL(options.vault), await keys.cipher.refPath(), []);
  if (!vault) trust.reset();
  trust.include(self);
  trust.sawHead(commit.id);
  await trust.save();
  reporter.note(
    `committed ${counted(changes.length, "change")} (file modes and empty folders are not kept)`,
  );
  return commit.id;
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
