// The key as a user holds it: one line for reading, and for a writer a PEM signing key after it.
import { ContaError, UsageError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { StagedFile } from "../../disk/staging.ts";
import { destinationOf } from "../../disk/write.ts";
import { Cipher, type Data, utf8 } from "./format/cipher.ts";
import { generateSigningKey, importSigningKey, type SigningKey } from "./format/signatures.ts";

const READ_PREFIX = /^(sgit_private_read_|sgit_public_read_|sgit_rk1_)/;
const VAULT_PREFIX = /^(sgit_private_vault_|sgit_vk1_)/;
const PEM = /-----BEGIN PRIVATE KEY-----[^-]+-----END PRIVATE KEY-----/;

export interface Keys {
  cipher: Cipher;
  signingKey?: SigningKey;
  /** Whether a file holds the signing key, however it is spelt. */
  holdsSigningKey(content: Buffer): boolean;
}

/** `source` says where `text` came from. No message repeats the text itself. */
export async function parseKeys(text: string, source: string): Promise<Keys> {
  const pem = PEM.exec(text)?.[0];
  const lines = text.replace(PEM, "").split(/[\r\n]+/).map((line) => line.trim()).filter((line) =>
    /^[^#]/.test(line)
  );
  const [, secret, vaultId] = /^(.+):([a-z0-9]{4,24})$/.exec(lines.length === 1 ? lines[0] : "") ??
    [];
  const hex = secret?.replace(READ_PREFIX, "") ?? "";
  const isReadKey = /^[0-9a-f]{64}$/i.test(hex);
  if (!secret || (READ_PREFIX.test(secret) && !isReadKey)) {
    throw new UsageError(
      `${source} does not hold a vault key: expected one line such as sgit_private_read_<64 hex>:<vault id>, ` +
        `or <passphrase>:<vault id>`,
    );
  }
  const readKey = isReadKey
    ? Uint8Array.fromHex(hex)
    : await deriveReadKey(secret.replace(VAULT_PREFIX, ""), vaultId);
  const signingKey = pem === undefined ? undefined : await importSigningKey(pem).catch(() => {
    throw new UsageError(
      `the signing key in ${source} is damaged: restore the key file from a copy`,
    );
  });
  const holdsSigningKey = signingKey ? await finderOf(signingKey) : () => false;
  return { cipher: await Cipher.create(readKey, vaultId), signingKey, holdsSigningKey };
}

/** Looks for the private number itself: raw, in hex, in base64, and in base64 of that. */
async function finderOf({ key }: SigningKey): Promise<(content: Buffer) => boolean> {
  const { d = "" } = await crypto.subtle.exportKey("jwk", key);
  // In a PEM file a line ends before these bytes, and none among them.
  const secret = Buffer.from(d, "base64url").subarray(13);
  // Base64 spells the same bytes in three ways, by their offset. The ends depend on their neighbours.
  const inBase64 = (bytes: Buffer): string[] =>
    [0, 1, 2].map((skip) =>
      bytes.subarray(skip, skip + 3 * Math.floor((bytes.length - skip) / 3)).toString("base64")
    );
  const once = inBase64(secret);
  const spellings = [
    ...once,
    ...once.flatMap((text) => inBase64(Buffer.from(text))),
    secret.toHex(),
    secret.toHex().toUpperCase(),
  ];
  const pattern = new RegExp(spellings.join("|").replace(/[+/]/g, "(?:[+/_-]|%2[BFbf])"));
  return (content) =>
    content.includes(secret) ||
    pattern.test(content.toString("latin1").replace(/\\[nrt]|[\s\0:\\]/g, ""));
}

async function deriveReadKey(passphrase: string, vaultId: string): Promise<Data> {
  const material = await crypto.subtle.importKey("raw", utf8(passphrase), "PBKDF2", false, [
    "deriveBits",
  ]);
  const parameters = {
    name: "PBKDF2",
    hash: "SHA-256",
    salt: utf8(`sg-vault-v1:${vaultId}`),
    iterations: 600_000,
  };
  return new Uint8Array(await crypto.subtle.deriveBits(parameters, material, 256));
}

export async function createKeyFile(
  path: string,
): Promise<{ readKey: string; fingerprint: string }> {
  const randomHex = (bytes: number): string =>
    crypto.getRandomValues(new Uint8Array(bytes)).toHex();
  const readKey = `sgit_private_read_${randomHex(32)}:${randomHex(4)}`;
  const pem = await generateSigningKey();
  using staged = await StagedFile.create(destinationOf(path), { mode: 0o600 });
  staged.write(utf8(`${readKey}\n${pem}`));
  if (!await staged.publishOnce(path)) {
    throw new ContaError(`${quote(path)} exists, and a lost key is a lost vault: name a new file`);
  }
  return { readKey, fingerprint: (await importSigningKey(pem)).publicKey.fingerprint };
}
