import { ContaError, DataError, UsageError } from "../../../base/errors.ts";
import { quote } from "../../../base/text.ts";
import type { Context } from "../../../cache/context.ts";
import { parseLocation, showUrl } from "../../../net/transport.ts";
import { sha256Hex } from "../../../streams/digests.ts";
import type { Cipher, Data } from "../format/cipher.ts";
import { ID_PREFIX, OBJECT_ID } from "../format/names.ts";
import {
  type Commit,
  decode,
  type FileInfo,
  Manifest,
  NewerSchemaError,
  Ref,
} from "../format/schemas.ts";
import { type Tree, TreeCodec } from "../format/trees.ts";
import { Commits, SignatureError } from "./commits.ts";
import { Host, MissingFileError } from "./host.ts";
import { Listing } from "./listing.ts";
import { ObjectStore, type Pack } from "./object_store.ts";
import { PackIndex } from "./pack_index.ts";
import { Trust } from "./trust.ts";

const MANIFEST_LIMIT = 256 * 1024 * 1024;

export interface VaultOptions {
  /** The only signers to accept, if there are any. */
  signers: readonly string[];
  /** A writer's own fingerprint. */
  self?: string;
  /** Read everything from the host, as `verify` must. */
  uncached?: boolean;
}

export function wrongKey(where: string): ContaError {
  return new ContaError(
    `wrong key: it does not open the vault at ${where}. Check CONTA_PACK_KEY or --key-file.`,
  );
}

/** An opened vault. Everything that it gives out has been verified. */
export class Vault implements Disposable {
  readonly objects: ObjectStore;
  readonly commits: Commits;
  readonly #codec: TreeCodec;
  readonly #trees = new Map<string, Tree>();
  readonly #indexes = new Map<Pack, Promise<PackIndex | undefined>>();
  readonly #warned = new Set<string>();

  private constructor(
    readonly host: Host,
    readonly cipher: Cipher,
    readonly listing: Listing,
    readonly trust: Trust,
    /** What the ref says, which is unsigned. `select` checks it. */
    private readonly headId: string,
  ) {
    this.objects = new ObjectStore(host, listing.dataPacks);
    this.commits = new Commits(host, cipher, listing, this.objects, trust);
    this.#codec = new TreeCodec(cipher);
  }

  static async open(
    context: Context,
    address: string,
    cipher: Cipher,
    options: VaultOptions,
  ): Promise<Vault> {
    const base = parseLocation(address, "<vault>");
    using scope = new DisposableStack();
    const host = scope.use(new Host(context, base, !options.uncached));
    const readListing = async (): Promise<Listing> => {
      const bytes = await host.readMutable("manifest.json", MANIFEST_LIMIT).catch(
        (error: unknown) => {
          if (!(error instanceof MissingFileError)) throw error;
          throw new ContaError(
            `there is no vault here: ${error.message}. Give the URL or folder that holds manifest.json.`,
          );
        },
      );
      return new Listing(decode(Manifest, bytes, "manifest.json"));
    };
    let listing = await readListing();
    const refPath = await cipher.refPath();
    // The ref's name comes from the key, so with another key there is no such file.
    const hasOtherRef = listing.files.keys().some((path) => path.startsWith("bare/refs/"));
    if (
      listing.manifest.vault_id !== cipher.vaultId || (hasOtherRef && !listing.files.has(refPath))
    ) throw wrongKey(showUrl(base));
    if (listing.manifest.layout === "api-path") host.prefix = `api/vault/read/${cipher.vaultId}/`;
    const head =
      decode(Ref, await cipher.open(await host.readMutable(refPath, 4096), "the ref"), "the ref")
        .commit_id;
    // A push may have landed between the two reads.
    if (!listing.dataPacks.some(({ commit }) => commit === head)) listing = await readListing();

    const trust = await Trust.load(context, base, refPath, options.signers);
    if (options.self) trust.include(options.self);
    scope.move();
    return new Vault(host, cipher, listing, trust, head);
  }

  /** The commit that `--at` names, or else the head, if it descends from the last one seen. */
  async select(at?: string): Promise<Commit> {
    if (at !== undefined) return await this.commits.get(this.#fullId(at));
    const { lastHead, path } = this.trust;
    const head = await this.commits.get(this.headId);
    if (lastHead && !await this.commits.descendsFrom(head.id, lastHead)) {
      throw new ContaError(
        `the head ${head.id} does not descend from ${lastHead}, the last one seen at this address: the vault was ` +
          `rolled back or replaced, or a CDN lags. Read it anyway with --at ${head.id}, or accept it by removing ${
            quote(path)
          }.`,
      );
    }
    this.trust.sawHead(head.id);
    return head;
  }

  /** In the order of `ids`, read with neighbouring ranges joined. */
  async trees(ids: readonly string[]): Promise<Tree[]> {
    await this.objects.each(
      ids.filter((id) => !this.#trees.has(id)),
      true,
      async (id, envelope) => {
        this.#trees.set(id, await this.#codec.open(envelope, id));
      },
    );
    return ids.flatMap((id) => this.#trees.get(id) ?? []);
  }

  /** Gives `use` the content of each of `files`, checked against what its tree says of it. */
  async eachContent<T extends FileInfo>(
    files: readonly T[],
    use: (file: T, content: Data) => void | Promise<void>,
  ): Promise<void> {
    const byBlob = Map.groupBy(files, ({ blob_id }) => blob_id);
    await this.objects.each(byBlob.keys(), false, async (id, envelope) => {
      const holders = byBlob.get(id) ?? [];
      const content = await this.cipher.openBlob(envelope, holders[0].size, `the blob ${id}`);
      const hash = (await sha256Hex(content)).slice(0, 12);
      for (const file of holders) {
        if (content.length !== file.size || hash !== file.content_hash) {
          throw new DataError(
            `the blob ${id} does not have the size and content hash that its tree gives`,
          );
        }
        await use(file, content);
      }
    });
  }

  /** A usable index of that kind for `commit`, by its author if there is one. Undefined is a gap. */
  async indexOf(commit: Commit, kind: "commit" | "snapshot"): Promise<PackIndex | undefined> {
    const packs = this.listing.indexesOf(commit.id).filter(({ folder }) =>
      folder === "archive" || folder === `${kind}s`
    );
    const others: PackIndex[] = [];
    let refusal: SignatureError | undefined;
    // In an archive the kinds are mixed, and a snapshot's index is the larger.
    for (
      const pack of packs.sort((a, b) => kind === "commit" ? a.size - b.size : b.size - a.size)
    ) {
      const index = await this.#indexes.getOrInsertComputed(
        pack,
        () => this.orGap(PackIndex.open(this, pack, commit)),
      )
        .catch((error: unknown) => {
          if (!(error instanceof SignatureError)) throw error;
          refusal = error;
        });
      if (index?.header.kind !== kind) continue;
      if (index.header.author_key_id === commit.author_key_id) return index;
      others.push(index);
    }
    const accepted = others.find(({ signer }) => this.trust.admits(signer));
    if (accepted) return accepted;
    if (others.length > 0) {
      throw this.commits.unknownSigner(others[0].signer, `the index ${others[0].pack.path}`);
    }
    if (refusal) throw refusal;
  }

  /** An index that cannot be used is a gap, which the trees themselves can fill. */
  async orGap<T>(reading: Promise<T>): Promise<T | undefined> {
    try {
      return await reading;
    } catch (error) {
      if (!(error instanceof DataError)) throw error;
      if (this.#warned.has(error.message)) return undefined;
      this.#warned.add(error.message);
      this.host.context.reporter[error instanceof NewerSchemaError ? "detail" : "warn"](
        `${error.message}; reading the trees instead`,
      );
    }
  }

  [Symbol.dispose](): void {
    this.host[Symbol.dispose]();
  }

  #fullId(text: string): string {
    const start = ID_PREFIX + text.trim().toLowerCase().replace(ID_PREFIX, "");
    const known = new Set([
      ...this.listing.manifest.commits,
      ...this.listing.dataPacks.map(({ commit }) => commit),
    ]);
    const matches = known.has(start) ? [start] : [...known].filter((id) => id.startsWith(start));
    if (matches.length === 1 && start.length >= ID_PREFIX.length + 4) return matches[0];
    if (OBJECT_ID.test(start)) {
      throw new ContaError(`the vault lists no commit ${start}: see "conta pack log"`);
    }
    throw new UsageError(
      `--at is ${
        quote(text)
      }, which is not the id, or the start, of one commit: see "conta pack log"`,
    );
  }
}
