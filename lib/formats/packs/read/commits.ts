// A vault's commits, and the check of who signed them and their indexes.
import { ContaError, DataError, ignore } from "../../../base/errors.ts";
import { isRecord, quote } from "../../../base/text.ts";
import { canonicalJson } from "../format/canonical_json.ts";
import type { Cipher } from "../format/cipher.ts";
import {
  BranchIndex,
  type Commit,
  CommitObject,
  conform,
  decode,
  parseJson,
  PublicKeyFile,
} from "../format/schemas.ts";
import { importPublicKey, isSignedBy, type PublicKey } from "../format/signatures.ts";
import type { Chunk, VaultHost } from "./host.ts";
import type { Listing } from "./listing.ts";
import type { ObjectStore } from "./object_store.ts";
import type { Trust } from "./trust.ts";

const SMALL_FILE_LIMIT = 16 * 1024 * 1024;

/** Never a reason to fall back on something else. */
export class SignatureError extends ContaError {}

/** `value` without the fields that its signature does not cover. */
export function unsigned(value: unknown, ...fields: string[]): unknown {
  return isRecord(value)
    ? new Map(Object.entries(value).filter(([key]) => !fields.includes(key)))
    : value;
}

interface Loaded {
  commit: Commit;
  /** Undefined if it has no signature. */
  signer?: string;
}

function unsignedError(what: string): SignatureError {
  return new SignatureError(
    `${what} is unsigned, so nothing shows who wrote it. sgit leaves some merges so: ` +
      `if you trust everyone who can write to this host, give --allow-unsigned.`,
  );
}

export class Commits {
  readonly #loaded = new Map<string, Promise<Loaded>>();
  readonly #keys = new Map<string, Promise<PublicKey>>();
  #vouched: Promise<Set<string>> | undefined;

  constructor(
    private readonly host: VaultHost,
    private readonly cipher: Cipher,
    private readonly listing: Listing,
    private readonly objects: ObjectStore,
    private readonly trust: Trust,
    private readonly headId: string,
  ) {}

  /** A commit whose signature holds and whose signer is accepted. */
  async get(id: string): Promise<Commit> {
    const { commit, signer } = await this.#load(id);
    if (signer === undefined) {
      if (this.trust.allowsUnsigned) return commit;
      throw unsignedError(`the commit ${id}`);
    }
    if (this.trust.accepts(signer)) {
      this.trust.include(signer);
      return commit;
    }
    // History that was already trusted stays so, whoever wrote it.
    const { lastHead, named } = this.trust;
    if (lastHead && named.length === 0) {
      this.#vouched ??= this.#reach(lastHead, async (each) => (await this.#load(each)).commit)
        .then((commits) => new Set(commits.keys()), () => new Set());
      if ((await this.#vouched).has(id)) return commit;
    }
    // Each sgit clone signs with its own key, so the advice names all of the history's at once.
    const signers = new Set<string>();
    await this.#reach(this.headId, async (each) => {
      const loaded = await this.#load(each);
      if (loaded.signer) signers.add(loaded.signer);
      return loaded.commit;
    }).catch(ignore(ContaError));
    throw this.unknownSigner(signer, `the commit ${id}`, signers);
  }

  /** `id` and its ancestors. The walk does not enter `boundary`, and ends once it meets it. */
  ancestry(id: string, boundary?: string): Promise<Map<string, Commit>> {
    return this.#reach(id, (each) => this.get(each), boundary);
  }

  async descendsFrom(id: string, ancestor: string): Promise<boolean> {
    return id === ancestor ||
      (await this.ancestry(id, ancestor)).values().some(({ parents }) =>
        parents.includes(ancestor)
      );
  }

  /** The fingerprint of the key under which `signature` covers one of `texts`. */
  async signerOf(
    what: string,
    keyId: string | null | undefined,
    signature: string | null | undefined,
    texts: Iterable<string>,
  ): Promise<string> {
    const refuse = (problem: string): SignatureError =>
      new SignatureError(
        `${what} ${problem}, so the vault is refused. Tell its publisher: the host may have been tampered with.`,
      );
    // To a reader who allows that, an unsigned index is only a gap.
    if (!signature) {
      throw this.trust.allowsUnsigned ? new DataError(`${what} is unsigned`) : unsignedError(what);
    }
    if (!keyId) throw refuse("has a signature of no known key");
    const key = await this.#key(keyId).catch((error: unknown) => {
      throw error instanceof DataError
        ? refuse(`has a signature that cannot be checked (${error.message})`)
        : error;
    });
    for (const text of texts) if (await isSignedBy(key, text, signature)) return key.fingerprint;
    throw refuse("has a bad signature");
  }

  unknownSigner(signer: string, what: string, others: Iterable<string> = []): SignatureError {
    const who = this.trust.named.length > 0
      ? "a signer that --signer does not name"
      : "a new signer at this address";
    const line = [...new Set([...this.trust.signers, signer, ...others])].map((each) =>
      `--signer ${each}`
    ).join(" ");
    return new SignatureError(
      `${what} is signed by ${signer}, ${who}. If the publisher confirms these fingerprints, give:\n  ${line}`,
    );
  }

  /** The ids of the head and its ancestors, whoever signed them. */
  async allIds(): Promise<string[]> {
    return [
      ...(await this.#reach(this.headId, async (id) => (await this.#load(id)).commit)).keys(),
    ];
  }

  async #reach(
    start: string,
    load: (id: string) => Promise<Commit>,
    boundary?: string,
  ): Promise<Map<string, Commit>> {
    const commits = new Map<string, Commit>();
    const queue = new Set([start]);
    for (const id of queue) {
      const commit = await load(id);
      commits.set(id, commit);
      if (commit.parents.some((parent) => parent === boundary)) break;
      for (const parent of commit.parents) queue.add(parent);
      // A snapshot starts with all earlier commits, which spares a request for each.
      const snapshot = commit.parents.length > 0 && this.listing.snapshotOf(id);
      if (snapshot) await this.objects.locateLeadingCommits(snapshot);
    }
    return commits;
  }

  #load(id: string): Promise<Loaded> {
    return this.#loaded.getOrInsertComputed(id, async () => {
      const what = `the commit ${id}`;
      await this.objects.locateCommit(id);
      const [bytes] = (await this.objects.read([id], true, (envelope) =>
        this.cipher.open(envelope, what))).values();
      const stored = parseJson(bytes, what);
      const commit = { ...conform(CommitObject, stored, what), id };
      const { author_key_id: keyId, signature } = commit;
      if (!signature) {
        return { commit };
      }
      if (keyId) {
        const text = canonicalJson(unsigned(stored, "signature", "user_signature"), "utf-16");
        return { commit, signer: await this.signerOf(what, keyId, signature, [text]) };
      }
      // An old commit signed its stored text, with a null signature, under its branch's key.
      const text = new TextDecoder().decode(bytes).replace(
        `"signature": ${JSON.stringify(signature)}`,
        '"signature": null',
      );
      return {
        commit,
        signer: await this.signerOf(what, await this.#branchKeyId(commit), signature, [text]),
      };
    });
  }

  async #branchKeyId({ branch_id }: Commit): Promise<string | null | undefined> {
    const what = "the branch index";
    const envelope = await this.host.readMutable(
      await this.cipher.branchIndexPath(),
      SMALL_FILE_LIMIT,
    );
    const { branches } = decode(BranchIndex, await this.cipher.open(envelope, what), what);
    return branches.find((branch) => branch.branch_id === branch_id)?.public_key_id;
  }

  #key(keyId: string): Promise<PublicKey> {
    return this.#keys.getOrInsertComputed(keyId, async () => {
      const what = `the key ${quote(keyId)}`;
      const open = async (envelope: Chunk): Promise<PublicKey> => {
        const { pem } = decode(PublicKeyFile, await this.cipher.open(envelope, what), what);
        return await importPublicKey(pem).catch(() =>
          Promise.reject(new DataError(`${what} is not a P-256 key`))
        );
      };
      const path = `bare/keys/${keyId}`;
      const file = this.listing.files.get(path);
      if (!file || file.size > SMALL_FILE_LIMIT) {
        return await open(await this.host.readUnlisted(path, SMALL_FILE_LIMIT));
      }
      return await this.host.verifying(
        file,
        async () => open(await this.host.read(file, { start: 0, end: file.size })),
      );
    });
  }
}
