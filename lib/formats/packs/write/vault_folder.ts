// A vault as its writer sees it: a local folder, locked, whose files appear in a safe order.
import { mkdirSync, readFileSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { ContaError, DataError, ignoring, UsageError } from "../../../base/errors.ts";
import type { Reporter } from "../../../base/reporter.ts";
import { quote } from "../../../base/text.ts";
import { VERSION } from "../../../base/version.ts";
import { lockFolder } from "../../../disk/lock.ts";
import { lstatIfAny, namesIn, OpenFile, statIfAny } from "../../../disk/open_file.ts";
import { readBytesIfAny } from "../../../disk/read.ts";
import { replaceFiles } from "../../../disk/replace.ts";
import { StagedFile } from "../../../disk/staging.ts";
import { sweep } from "../../../disk/temporaries.ts";
import { type Destination, writing } from "../../../disk/write.ts";
import { sha256Hex } from "../../../streams/digests.ts";
import { requireText } from "../../../worktree/raw_names.ts";
import { walk } from "../../../worktree/walk.ts";
import { spacedJson } from "../format/canonical_json.ts";
import { type Cipher, type Data, utf8 } from "../format/cipher.ts";
import { type PackName, packPath, parsePackPath } from "../format/names.ts";
import { BranchIndex, decode, Manifest, Ref } from "../format/schemas.ts";
import type { SigningKey } from "../format/signatures.ts";
import { ZipWriter } from "../format/zip.ts";
import type { Keys } from "../keys.ts";
import { wrongKey } from "../read/vault.ts";

const FEATURES = ["packs", "blob-deflate", "pack-indexes", "ids-128", "signatures-required"];
const WRITE_BYTES = 1024 * 1024;

export class VaultFolder implements Disposable {
  /** Staging is outside `bare/`, all of which the manifest lists. */
  readonly destination: Destination;
  /** Whether the manifest had to be made again. Its list of commits may then be incomplete. */
  wasRelisted = false;
  readonly #bareRoot: string;
  readonly #hashes = new Map<string, string>();

  private constructor(
    readonly path: string,
    readonly cipher: Cipher,
    readonly signingKey: SigningKey,
    readonly keyId: string,
    private readonly manifest: Manifest | undefined,
    private readonly lock: Disposable,
  ) {
    this.destination = { folder: path, label: `to the vault ${quote(path)}` };
    const apiRoot = join(path, "api/vault/read", cipher.vaultId);
    const isApiPath = manifest ? manifest.layout === "api-path" : statIfAny(apiRoot) !== undefined;
    this.#bareRoot = isApiPath ? apiRoot : path;
    for (const { file_id, sha256 } of manifest?.objects ?? []) {
      // Only a pack never changes under its name.
      if (sha256 && parsePackPath(file_id)) this.#hashes.set(file_id, sha256);
    }
  }

  static async lock(
    reporter: Reporter,
    path: string,
    { cipher, signingKey }: Keys,
  ): Promise<VaultFolder> {
    if (path.includes("://")) {
      throw new UsageError(
        "a vault is written to a folder: send that to the host with conta upload",
      );
    }
    if (!signingKey) {
      throw new ContaError(
        'this key can only read. To write, give --key-file with the file from "conta pack keygen".',
      );
    }
    writing({ folder: path, label: quote(path) }, () => mkdirSync(path, { recursive: true }));
    using scope = new DisposableStack();
    const lock = scope.use(
      await lockFolder(path, () => reporter.note(`waiting for another writer of ${quote(path)}`)),
    );
    await sweep(path);
    const bytes = readBytesIfAny(join(path, "manifest.json"));
    const manifest = bytes && ignoring(DataError, () => decode(Manifest, bytes, ""));
    // From the key instead of at random, so that a writer finds its own key file again.
    const keyId = `key-rnd-imm-${await cipher.fileId(
      `signer:${signingKey.publicKey.fingerprint}`,
      16,
    )}`;
    const folder = new VaultFolder(path, cipher, signingKey, keyId, manifest, lock);
    // This fails on anything that cannot be read, before a pack is written that could not be listed.
    const onDisk = await folder.#listing();
    const isForeign = (manifest?.vault_id ?? cipher.vaultId) !== cipher.vaultId ||
      (namesIn(folder.#at("bare/refs")).length > 0 && !await folder.hasHead());
    if (isForeign) throw wrongKey(quote(path));
    if (await folder.hasHead()) await folder.#relistIfWrong(onDisk);
    // Without a head it is no vault's manifest, and not to be replaced.
    else if (bytes) decode(Manifest, bytes, quote(join(path, "manifest.json")));
    scope.move();
    return folder;
  }

  async hasHead(): Promise<boolean> {
    return statIfAny(this.#at(await this.cipher.refPath())) !== undefined;
  }

  /** Publishes the public key and the branch index. Resolves to the branch's id. */
  async introduceSigner(): Promise<string> {
    const keyPath = this.#at(`bare/keys/${this.keyId}`);
    const key = { type: "public", pem: this.signingKey.publicKey.pem };
    if (!statIfAny(keyPath)) await replaceFiles([[keyPath, await this.#seal(key)]]);

    const path = this.#at(await this.cipher.branchIndexPath());
    const head_ref_id = (await this.cipher.refPath()).slice("bare/refs/".length);
    const stored = readBytesIfAny(path);
    const index = stored &&
      decode(BranchIndex, await this.cipher.open(stored, "the branch index"), "the branch index");
    const branch = index?.branches.find((each) => each.head_ref_id === head_ref_id) ?? {
      branch_id: `branch-named-${crypto.getRandomValues(new Uint8Array(8)).toHex()}`,
      name: "current",
      branch_type: "named",
      head_ref_id,
      public_key_id: this.keyId,
      private_key_id: null,
      created_at: Date.now(),
      creator_branch: null,
    };
    if (
      !index?.branches.includes(branch) ||
      FEATURES.some((feature) => !index.features.includes(feature))
    ) {
      const features = [...new Set([...index?.features ?? [], ...FEATURES])];
      const branches = [...new Set([...index?.branches ?? [], branch])];
      const updated = {
        schema: "branch_index_v1",
        min_client: "0.24.0",
        ...index,
        format: 2,
        features,
        branches,
      };
      await replaceFiles([[path, await this.#seal(updated)]]);
    }
    return branch.branch_id;
  }

  /** Later than every pack's, since a pack is paired with its index by epoch and commit. */
  nextEpoch(commit: string): number {
    const epochs = this.packs().filter((pack) => pack.commit === commit).map(({ epoch }) =>
      epoch + 1
    );
    return Math.max(Math.floor(Date.now() / 1000), ...epochs);
  }

  async writePack(
    name: Omit<PackName, "size">,
    fill: (zip: ZipWriter) => void | Promise<void>,
  ): Promise<PackName> {
    using staged = await StagedFile.create(this.destination);
    let [pending, pendingBytes]: [Uint8Array[], number] = [[], 0];
    const flush = (): void => {
      staged.write(Buffer.concat(pending));
      [pending, pendingBytes] = [[], 0];
    };
    const zip = new ZipWriter((bytes) => {
      pending.push(bytes);
      if ((pendingBytes += bytes.length) >= WRITE_BYTES) flush();
    });
    await fill(zip);
    zip.finish();
    flush();
    const pack = { ...name, size: staged.size };
    if (!await staged.publishOnce(this.#prepare(packPath(pack)))) {
      throw new ContaError(
        `${quote(packPath(pack))} exists: another writer is at work. Run the command again.`,
      );
    }
    return pack;
  }

  packs(): PackName[] {
    return this.#files().flatMap((path) => parsePackPath(path) ?? []);
  }

  /** Readers look in the archive for a pack that they miss, so this is safe before the manifest. */
  archive(pack: PackName): void {
    const [from, to] = [packPath(pack), packPath({ ...pack, folder: "archive" })];
    const target = this.#prepare(to);
    writing(this.destination, () => renameSync(this.#at(from), target));
    const sha256 = this.#hashes.get(from);
    if (sha256) this.#hashes.set(to, sha256);
  }

  /** Writes the manifest and then, if `moveRef`, the ref: until that rename the old head stands. */
  async publish(commits: readonly string[], moveRef: boolean): Promise<void> {
    const refPath = await this.cipher.refPath();
    const ref = moveRef
      ? await this.#seal({ commit_id: commits[0] })
      : readFileSync(this.#at(refPath));
    const objects = (await this.#listing()).filter(({ file_id }) => file_id !== refPath);
    objects.push({ file_id: refPath, size: ref.length, sha256: await sha256Hex(ref) });
    const manifest = {
      schema: "sgit_published_v1",
      vault_id: this.cipher.vaultId,
      generated_by: `conta ${VERSION}`,
      layout: this.#bareRoot === this.path ? "flat" : "api-path",
      visibility: "bare",
      head: commits[0],
      plaintext_surface: [{ path: "manifest.json", sha256: null }],
      objects: objects.sort((a, b) => a.file_id < b.file_id ? -1 : 1),
      commits,
    };
    await replaceFiles([[
      join(this.path, "manifest.json"),
      `${JSON.stringify(manifest, null, 2)}\n`,
    ], [this.#at(refPath), ref]]);
  }

  [Symbol.dispose](): void {
    this.lock[Symbol.dispose]();
  }

  async #listing(): Promise<Manifest["objects"]> {
    const objects = [];
    for (const file_id of this.#files()) {
      using file = OpenFile.open(this.#at(file_id));
      const sha256 = this.#hashes.get(file_id) ?? (await file.hash()).sha256;
      if (parsePackPath(file_id)) this.#hashes.set(file_id, sha256);
      objects.push({ file_id, size: file.stats.size, sha256 });
    }
    return objects;
  }

  /** The files are the truth, and the manifest only lists them for readers. */
  async #relistIfWrong(onDisk: Manifest["objects"]): Promise<void> {
    const names = (objects: Manifest["objects"]): string =>
      objects.map(({ file_id }) => file_id).sort().join();
    if (names(onDisk) === names(this.manifest?.objects ?? [])) return;
    const sealed = readFileSync(this.#at(await this.cipher.refPath()));
    const { commit_id } = decode(Ref, await this.cipher.open(sealed, "the ref"), "the ref");
    await this.publish([...new Set([commit_id, ...this.manifest?.commits ?? []])], false);
    this.wasRelisted = true;
  }

  #at(path: string): string {
    return join(this.#bareRoot, path);
  }

  #prepare(path: string): string {
    writing(this.destination, () => mkdirSync(dirname(this.#at(path)), { recursive: true }));
    return this.#at(path);
  }

  #seal(value: object): Promise<Data> {
    return this.cipher.seal(utf8(spacedJson(value)));
  }

  /** Hidden files are temporaries, or a file manager's. */
  #files(): string[] {
    if (!lstatIfAny(this.#at("bare"))) return [];
    const entries = walk(this.#at("bare"), ({ name }) => name.startsWith("."));
    return Array.from(entries, ({ path }) => `bare/${requireText(path)}`)
      .filter((path) => statIfAny(this.#at(path))?.isFile());
  }
}
