import { deflateSync, inflateSync } from "node:zlib";
import { DataError } from "../../../base/errors.ts";

export type Data = Uint8Array<ArrayBuffer>;

const IV_BYTES = 12;
const DEFLATED_BLOB = Buffer.from("\0sgz1");
const INFLATED_LIMIT = 1024 ** 3;

export function utf8(text: string): Data {
  return new TextEncoder().encode(text);
}

function deflate(data: Data): Data {
  return new Uint8Array(deflateSync(data, { level: 6 }));
}

/** Everything that a vault's read key does. */
export class Cipher {
  private constructor(
    readonly vaultId: string,
    private readonly aes: CryptoKey,
    private readonly hmac: CryptoKey,
  ) {}

  static async create(readKey: Data, vaultId: string): Promise<Cipher> {
    return new Cipher(
      vaultId,
      await crypto.subtle.importKey("raw", readKey, "AES-GCM", false, ["encrypt", "decrypt"]),
      await crypto.subtle.importKey("raw", readKey, { name: "HMAC", hash: "SHA-256" }, false, [
        "sign",
      ]),
    );
  }

  /** Hex that stands for `purpose` on the host, and tells nothing without the key. */
  async fileId(purpose: string, digits = 12): Promise<string> {
    return (await this.#mac(utf8(`sg-vault-v1:file-id:${purpose}:${this.vaultId}`))).toHex().slice(
      0,
      digits,
    );
  }

  async refPath(): Promise<string> {
    return `bare/refs/ref-pid-muw-${await this.fileId("ref")}`;
  }

  async branchIndexPath(): Promise<string> {
    return `bare/indexes/idx-pid-muw-${await this.fileId("branch-index")}`;
  }

  async seal(
    plaintext: Data,
    iv: Data = crypto.getRandomValues(new Uint8Array(IV_BYTES)),
  ): Promise<Data> {
    const sealed = await crypto.subtle.encrypt({ name: "AES-GCM", iv }, this.aes, plaintext);
    return Buffer.concat([iv, new Uint8Array(sealed)]);
  }

  /** The same plaintext gives the same envelope, so an unchanged tree keeps its id. */
  async sealDeterministic(plaintext: Data): Promise<Data> {
    return await this.seal(plaintext, (await this.#mac(plaintext)).slice(0, IV_BYTES));
  }

  async open(envelope: Data, what: string): Promise<Data> {
    try {
      const iv = envelope.subarray(0, IV_BYTES);
      return new Uint8Array(
        await crypto.subtle.decrypt({ name: "AES-GCM", iv }, this.aes, envelope.subarray(IV_BYTES)),
      );
    } catch {
      throw new DataError(`${what} does not decrypt with this key`);
    }
  }

  /** For text inside an object, which is base64 there. */
  async openText(base64: string, what: string): Promise<string> {
    const bytes = await this.open(Buffer.from(base64, "base64"), what);
    return new TextDecoder("utf-8", { ignoreBOM: true }).decode(bytes);
  }

  /** For an index's header and members. */
  sealDeflated(plaintext: Data): Promise<Data> {
    return this.seal(deflate(plaintext));
  }

  async openDeflated(envelope: Data, what: string, limit = INFLATED_LIMIT): Promise<Data> {
    const deflated = await this.open(envelope, what);
    try {
      return new Uint8Array(inflateSync(deflated, { maxOutputLength: Math.max(1, limit) }));
    } catch {
      throw new DataError(`${what} is not zlib data of at most ${limit} bytes`);
    }
  }

  async sealBlob(content: Data): Promise<Data> {
    const deflated = deflate(content);
    if (deflated.length + DEFLATED_BLOB.length >= content.length) return await this.seal(content);
    return Buffer.concat([DEFLATED_BLOB, await this.seal(deflated)]);
  }

  async openBlob(envelope: Data, size: number, what: string): Promise<Data> {
    if (!DEFLATED_BLOB.equals(envelope.subarray(0, DEFLATED_BLOB.length))) {
      return await this.open(envelope, what);
    }
    // A random IV can start with the marker too.
    return await this.openDeflated(
      envelope.subarray(DEFLATED_BLOB.length),
      what,
      Math.min(size, INFLATED_LIMIT),
    )
      .catch((error: unknown) => this.open(envelope, what).catch(() => Promise.reject(error)));
  }

  async #mac(data: Data): Promise<Data> {
    return new Uint8Array(await crypto.subtle.sign("HMAC", this.hmac, data));
  }
}
