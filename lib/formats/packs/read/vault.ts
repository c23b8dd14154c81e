import { ContaError, ignore, UsageError } from "../../../base/errors.ts";
import type { Reporter } from "../../../base/reporter.ts";
import { quote } from "../../../base/text.ts";
import type { Services } from "../../../cache/services.ts";
import { parseLocation, showUrl } from "../../../net/location.ts";
import type { Cipher } from "../format/cipher.ts";
import { ID_PREFIX, OBJECT_ID } from "../format/names.ts";
import { type Commit, decode, Manifest, Ref } from "../format/schemas.ts";
import { Commits } from "./commits.ts";
import { Contents } from "./contents.ts";
import { MissingFileError, VaultHost } from "./host.ts";
import { Listing } from "./listing.ts";
import { ObjectStore } from "./object_store.ts";
import { PackIndexes } from "./pack_indexes.ts";
import { Trust } from "./trust.ts";

const MANIFEST_LIMIT = 256 * 1024 * 1024;

export interface VaultOptions {
  /** The only signers to accept, if there are any. */
  signers: readonly string[];
  /** A writer's own fingerprint. */
  self?: string;
  /** Read everything from the host, as `verify` must. */
  uncached?: boolean;
  allowsUnsigned?: boolean;
}

export function wrongKey(where: string): ContaError {
  return new ContaError(
    `wrong key: it does not open the vault at ${where}. Check CONTA_PACK_KEY or --key-file.`,
  );
}

/** An opened vault: its parts put together, and its head. All that they give out is verified. */
export class Vault implements Disposable {
  readonly objects: ObjectStore;
  readonly commits: Commits;
  readonly contents: Contents;
  readonly indexes: PackIndexes;

  private constructor(
    readonly host: VaultHost,
    readonly cipher: Cipher,
    readonly listing: Listing,
    readonly trust: Trust,
    /** What the ref says, which is unsigned. `select` checks it. */
    private readonly headId: string,
    reporter: Reporter,
  ) {
    this.objects = new ObjectStore(host, listing);
    this.commits = new Commits(host, cipher, listing, this.objects, trust, headId);
    this.contents = new Contents(this.objects, cipher);
    this.indexes = new PackIndexes(
      { host, cipher, listing, commits: this.commits },
      trust,
      reporter,
    );
  }

  static async open(
    services: Services,
    address: string,
    cipher: Cipher,
    options: VaultOptions,
  ): Promise<Vault> {
    const base = parseLocation(address, "<vault>");
    using scope = new DisposableStack();
    const host = scope.use(new VaultHost(services, base, !options.uncached));
    const readListing = async (): Promise<Listing> => {
      const bytes = await host.readMutable("manifest.json", MANIFEST_LIMIT).catch(
        ignore(MissingFileError),
      );
      return new Listing(
        bytes ? decode(Manifest, bytes, "manifest.json") : await emptyManifest(host, cipher),
      );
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
    const isBehind = listing.files.size > 0 &&
      !listing.dataPacks.some(({ commit }) => commit === head);
    if (isBehind) listing = await readListing();

    const trust = await Trust.load(services, base, refPath, options.signers);
    trust.allowsUnsigned = options.allowsUnsigned ?? false;
    if (options.self) trust.include(options.self);
    scope.move();
    return new Vault(host, cipher, listing, trust, head, services.reporter);
  }

  /** The commit that `--at` names, or else the head, if it descends from the last one seen. */
  async select(at?: string): Promise<Commit> {
    if (at !== undefined) return await this.commits.get(await this.#fullId(at));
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

  [Symbol.dispose](): void {
    this.host[Symbol.dispose]();
  }

  async #fullId(text: string): Promise<string> {
    const start = ID_PREFIX + text.trim().toLowerCase().replace(ID_PREFIX, "");
    const known = new Set([
      ...this.listing.manifest.commits,
      ...this.listing.manifest.commits.length === 0 ? await this.commits.allIds() : [],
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

/** sgit pushes no manifest. Its objects are loose, so all can be found by walking from the ref. */
async function emptyManifest(host: VaultHost, cipher: Cipher): Promise<Manifest> {
  let missing: MissingFileError | undefined;
  for (const layout of ["flat", "api-path"] as const) {
    host.prefix = layout === "flat" ? "" : `api/vault/read/${cipher.vaultId}/`;
    try {
      await host.readMutable(await cipher.refPath(), 4096);
      return {
        schema: "sgit_published_v1",
        vault_id: cipher.vaultId,
        layout,
        objects: [],
        commits: [],
      };
    } catch (error) {
      if (!(error instanceof MissingFileError)) throw error;
      missing ??= error;
    }
  }
  throw new ContaError(
    `there is no vault here for this key: no manifest.json, and ${missing?.message}. ` +
      `Give the location that holds bare/, and check the key.`,
  );
}
