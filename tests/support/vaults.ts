// Looks inside vaults, and forges parts of them, with none of conta's own code.
import * as crypto from "node:crypto";
import { deflateSync, inflateSync } from "node:zlib";
import { sha256 } from "./blobs.ts";
import type { World } from "./world.ts";

export const WRITER = "--key-file key";

/** Makes the key file `key`, and gives readers its read key. */
export async function makeKey(w: World): Promise<{ readKey: string; fingerprint: string }> {
  const [readKey, fingerprint] = (await w.ok("pack keygen key")).out.split("\n");
  w.env.CONTA_PACK_KEY = readKey;
  return { readKey, fingerprint };
}

/** Makes `data/` hold exactly `files`, and pushes it to `vault/`. */
export async function push(
  w: World,
  files: Iterable<[string, string | Uint8Array]>,
  options = WRITER,
): Promise<string> {
  await w.sh("rm -rf data; mkdir data");
  for (const [path, content] of files) w.write(`data/${path}`, content);
  return (await w.ok(`pack push ${options} vault data`, { env: { CONTA_CACHE: "writer-cache" } }))
    .out.trim();
}

export function packsIn(w: World, folder: string): string[] {
  return w.files(`vault/bare/packs/${folder}`).map((name) => `vault/bare/packs/${folder}/${name}`);
}

export function checkedOut(w: World, dest: string): Map<string, string> {
  return new Map([...w.contents(dest)].filter(([path]) => !path.startsWith(".conta")));
}

export function canonical(value): string {
  if (Array.isArray(value)) return `[${value.map(canonical)}]`;
  if (value === null || typeof value !== "object") return JSON.stringify(value);
  return `{${
    Object.keys(value).sort().map((key) => `${JSON.stringify(key)}:${canonical(value[key])}`)
  }}`;
}

export class Forger {
  readonly #key: Buffer;

  constructor(private readonly w: World) {
    this.#key = Buffer.from(w.env.CONTA_PACK_KEY.slice(-73, -9), "hex");
  }

  seal(plaintext: Uint8Array | string): Buffer {
    const iv = crypto.randomBytes(12);
    const cipher = crypto.createCipheriv("aes-256-gcm", this.#key, iv);
    return Buffer.concat([iv, cipher.update(plaintext), cipher.final(), cipher.getAuthTag()]);
  }

  open(envelope: Buffer): Buffer {
    const decipher = crypto.createDecipheriv("aes-256-gcm", this.#key, envelope.subarray(0, 12));
    decipher.setAuthTag(envelope.subarray(-16));
    return Buffer.concat([decipher.update(envelope.subarray(12, -16)), decipher.final()]);
  }

  sign(text: string): string {
    const key = this.w.text("key").replace(/.*\n/, "");
    return crypto.sign("sha256", Buffer.from(text), { key, dsaEncoding: "ieee-p1363" }).toString(
      "base64",
    );
  }

  header(index: string) {
    const bytes = this.w.read(index);
    return JSON.parse(
      inflateSync(this.open(bytes.subarray(54, 54 + bytes.readUInt32BE(50)))).toString(),
    );
  }

  member(index: string, name: string) {
    const [, offset, length] = this.header(index).members[name];
    return JSON.parse(
      inflateSync(this.open(this.w.read(index).subarray(offset, offset + length))).toString(),
    );
  }

  /** Lets `change` edit the header. `put` stores a new member in the header's spare room. */
  editIndex(index: string, change, resign = true): void {
    const bytes = this.w.read(index);
    const { signature, ...header } = this.header(index);
    change(header, (name, content) => {
      const envelope = this.seal(deflateSync(canonical(content)));
      const offset = 42 + bytes.readUInt32LE(18) - envelope.length;
      bytes.set(envelope, offset);
      header.members[name] = [1, offset, envelope.length, sha256(canonical(content))];
    });
    const envelope = this.seal(
      deflateSync(
        canonical({ signature: resign ? this.sign(canonical(header)) : signature, ...header }),
      ),
    );
    bytes.set(envelope, bytes.writeUInt32BE(envelope.length, 50));
    this.w.write(index, bytes);
    this.relist();
  }

  /** Makes manifest.json list what is on disk. */
  relist(): void {
    const objects = this.w.files("vault/bare").map((path) => {
      const bytes = this.w.read(`vault/bare/${path}`);
      return { file_id: `bare/${path}`, size: bytes.length, sha256: sha256(bytes) };
    });
    this.w.write(
      "vault/manifest.json",
      JSON.stringify({ ...JSON.parse(this.w.text("vault/manifest.json")), objects }),
    );
  }

  /**
   * Adds a commit with no index, and makes it the head. `files` go in its root under any names at
   * all. `finish` turns the commit's fields into its stored text.
   */
  async commit(parents: string[], files: Record<string, string>, finish?): Promise<string> {
    const objects = new Map<string, Buffer>();
    const store = (plaintext: string): string => {
      const envelope = this.seal(plaintext);
      const id = `obj-cas-imm-${sha256(envelope).slice(0, 12)}`;
      objects.set(id, envelope);
      return id;
    };
    const hide = (text: string): string => this.seal(text).toString("base64");
    const entries = Object.entries(files).map(([name, content]) => ({
      blob_id: store(content),
      tree_id: null,
      name_enc: hide(name),
      size_enc: hide(`${content.length}`),
      content_hash_enc: hide(sha256(content).slice(0, 12)),
      content_type_enc: null,
      large: false,
    }));
    const fields = {
      schema: "commit_v1",
      tree_id: store(JSON.stringify({ schema: "tree_v1", entries })),
      parents,
      timestamp_ms: 1_800_000_000_000,
      message_enc: null,
      author_key_id: this.w.files("vault/bare/keys")[0],
      é: "an unknown field",
    };
    const id = store(
      finish?.(fields) ?? JSON.stringify({ ...fields, signature: this.sign(canonical(fields)) }),
    );
    for (const [name, envelope] of objects) this.w.write(`forged/bare/data/${name}`, envelope);
    const zip =
      "import sys, zipfile\nwith zipfile.ZipFile('pack', 'w') as z: [z.write(p) for p in sys.argv[1:]]";
    await this.w.spawn([
      "python3",
      "-c",
      zip,
      ...[...objects.keys()].reverse().map((name) => `bare/data/${name}`),
    ], { cwd: "forged" }).done;
    const pack = this.w.read("forged/pack");
    this.w.write(`vault/bare/packs/commits/1800000000__${id}__${pack.length}.zip`, pack);
    this.w.write(
      `vault/bare/refs/${this.w.files("vault/bare/refs")[0]}`,
      this.seal(JSON.stringify({ commit_id: id })),
    );
    this.relist();
    return id;
  }
}
