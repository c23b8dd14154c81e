import { sha256Hex } from "../../../streams/digests.ts";
import { type Data, utf8 } from "./cipher.ts";

const CURVE = { name: "ECDSA", namedCurve: "P-256" };
const ALGORITHM = { name: "ECDSA", hash: "SHA-256" };

export interface PublicKey {
  key: CryptoKey;
  pem: string;
  fingerprint: string;
}

export interface SigningKey {
  key: CryptoKey;
  publicKey: PublicKey;
}

function toPem(label: string, der: ArrayBuffer): string {
  const lines = new Uint8Array(der).toBase64().replace(/.{1,64}/g, "$&\n");
  return `-----BEGIN ${label}-----\n${lines}-----END ${label}-----\n`;
}

function fromPem(pem: string): Data {
  return Buffer.from(pem.replace(/-----[^-]+-----/g, ""), "base64");
}

export async function importPublicKey(pem: string): Promise<PublicKey> {
  const der = fromPem(pem);
  const key = await crypto.subtle.importKey("spki", der, CURVE, true, ["verify"]);
  return { key, pem, fingerprint: `sha256:${(await sha256Hex(der)).slice(0, 16)}` };
}

export async function importSigningKey(pem: string): Promise<SigningKey> {
  const key = await crypto.subtle.importKey("pkcs8", fromPem(pem), CURVE, true, ["sign"]);
  const { kty, crv, x, y } = await crypto.subtle.exportKey("jwk", key);
  const verifier = await crypto.subtle.importKey("jwk", { kty, crv, x, y }, CURVE, true, [
    "verify",
  ]);
  return {
    key,
    publicKey: await importPublicKey(
      toPem("PUBLIC KEY", await crypto.subtle.exportKey("spki", verifier)),
    ),
  };
}

/** A new private key, as PEM. */
export async function generateSigningKey(): Promise<string> {
  const { privateKey } = await crypto.subtle.generateKey(CURVE, true, ["sign", "verify"]);
  return toPem("PRIVATE KEY", await crypto.subtle.exportKey("pkcs8", privateKey));
}

export async function sign({ key }: SigningKey, text: string): Promise<string> {
  return new Uint8Array(await crypto.subtle.sign(ALGORITHM, key, utf8(text))).toBase64();
}

export function isSignedBy({ key }: PublicKey, text: string, signature: string): Promise<boolean> {
  return crypto.subtle.verify(ALGORITHM, key, Buffer.from(signature, "base64"), utf8(text)).catch(
    () => false,
  );
}
