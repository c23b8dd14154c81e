// A store read as docs/store-format.md describes it, with none of conta's code.
import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { zstdDecompressSync } from "node:zlib";

const sha256 = (bytes: Uint8Array): string => createHash("sha256").update(bytes).digest("hex");

class Fields {
  at = 0;
  constructor(readonly bytes: Buffer) {}
  take = (length: number): Buffer => this.bytes.subarray(this.at, this.at += length);
  number = (width: number): number => this.take(width).readUIntBE(0, width);
  hash = (): string => this.take(32).toString("hex");
  list = <T>(item: () => T): T[] => Array.from({ length: this.number(4) }, item);
  bundle = (): Bundle => ({ name: this.hash(), size: this.number(4) });
  content = (): Content => ({ hash: this.hash(), size: this.number(4), encoding: this.number(1) });
  piece = (bundle: Bundle): Piece => ({
    bundle,
    ...this.content(),
    start: this.number(4),
    length: this.number(4),
  });
}

interface Bundle {
  name: string;
  size: number;
}

interface Content {
  hash: string;
  size: number;
  encoding: number;
}

export interface Piece extends Content {
  bundle: Bundle;
  start: number;
  length: number;
}

export interface Entry {
  hash: string;
  kind: number;
  size: number;
  piece: Piece;
  needs: Bundle[];
}

function decoded({ hash, size, encoding }: Content, stored: Buffer): Buffer {
  const bytes = encoding === 1 ? zstdDecompressSync(stored) : stored;
  assert.deepEqual([bytes.length, sha256(bytes)], [size, hash]);
  return bytes;
}

function namesIn(folder: string): string[] {
  return existsSync(folder)
    ? readdirSync(folder).filter((name) => /^[0-9a-f]{64}$/.test(name))
    : [];
}

function named(store: string, folder: string, name: string): Buffer {
  const bytes = readFileSync(`${store}/conta-store/${folder}/${name}`);
  assert.equal(sha256(bytes), name);
  return bytes;
}

function entriesOf(catalogue: Buffer): Entry[] {
  const head = new Fields(catalogue);
  assert.equal(head.take(8).toString(), "CONTAC01");
  const headSize = head.number(4);
  head.take(16);
  const count = head.number(4);
  head.list(head.hash);
  const bits = head.number(1);
  const rows = Array.from({ length: 2 ** bits }, () => [head.content(), head.number(4)] as const);
  assert.equal(sha256(catalogue.subarray(0, head.at)), head.hash());
  assert.equal(head.at, headSize);
  const entries: Entry[] = [];
  for (const [number, [content, length]] of rows.entries()) {
    const block = new Fields(decoded(content, head.take(length)));
    while (block.at < block.bytes.length) {
      const [hash, kind, size] = [block.hash(), block.number(1), block.number(6)];
      assert.equal(parseInt(hash.slice(0, 4), 16) >> 16 - bits, number);
      entries.push({
        hash,
        kind,
        size,
        piece: block.piece(block.bundle()),
        needs: block.list(block.bundle),
      });
    }
  }
  assert.equal(entries.length, count);
  return entries;
}

/** By the listing, or with `isByList` as a reader finds them who cannot list. */
export function entriesIn(store: string, isByList = false): Entry[] {
  const names: string[] = isByList
    ? JSON.parse(readFileSync(`${store}/conta-store/catalogues.json`, "utf8")).catalogues
      .map(({ name }: Bundle) => name)
    : namesIn(`${store}/conta-store/catalogues`);
  return names.flatMap((name) => entriesOf(named(store, "catalogues", name)));
}

/** The hashes of all that it names, in bundles or as single objects. */
export function hashesIn(store: string): string[] {
  return [...new Set([...entriesIn(store).map(({ hash }) => hash), ...namesIn(`${store}/o`)])]
    .sort();
}

function bytesOf(store: string, piece: Piece): Buffer {
  const bundle = readFileSync(`${store}/conta-store/bundles/${piece.bundle.name}`);
  assert.equal(bundle.length, piece.bundle.size);
  return decoded(piece, bundle.subarray(piece.start, piece.start + piece.length));
}

function parseRecipe(bytes: Buffer): { hash: string; pieces: Piece[] } {
  const recipe = new Fields(bytes);
  const hash = recipe.hash();
  recipe.take(1 + 6);
  const bundles = recipe.list(recipe.bundle);
  return { hash, pieces: recipe.list(() => recipe.piece(bundles[recipe.number(4)])) };
}

export function piecesOf(store: string, { piece, needs }: Entry): Piece[] {
  return needs.length === 0 ? [piece] : parseRecipe(bytesOf(store, piece)).pieces;
}

/** A file's bytes, or a folder's tar. */
export function rebuild(store: string, hash: string): Buffer {
  const entry = entriesIn(store, true).find((each) => each.hash === hash);
  assert.ok(entry, `no catalogue names ${hash}`);
  return Buffer.concat(piecesOf(store, entry).map((piece) => bytesOf(store, piece)));
}

export function executableHash(sha: string, size: number): string {
  const length = Buffer.alloc(8);
  length.writeBigUInt64BE(BigInt(size));
  return sha256(
    Buffer.concat([Buffer.from("fsobj:file:v1\0\x01"), length, Buffer.from(sha, "hex")]),
  );
}

/** Every piece, from the bundles' own tables. `pin` is set where the piece stands for a file. */
export function piecesIn(store: string): (Piece & { pin?: string })[] {
  return namesIn(`${store}/conta-store/bundles`).flatMap((name) => {
    const bytes = named(store, "bundles", name);
    assert.equal(bytes.subarray(-8).toString(), "CONTAB01");
    const count = bytes.readUInt32BE(bytes.length - 12);
    const table = new Fields(bytes.subarray(-12 - 42 * count));
    let end = 0;
    return Array.from({ length: count }, () => {
      const [content, length, role] = [table.content(), table.number(4), table.number(1)];
      const piece = { ...content, bundle: { name, size: bytes.length }, start: end, length };
      const plain = decoded(content, bytes.subarray(end, end += length));
      if (role === 3) return { ...piece, pin: parseRecipe(plain).hash };
      return {
        ...piece,
        pin: [undefined, content.hash, executableHash(content.hash, content.size)][role],
      };
    });
  });
}

/** The lengths of a file's pieces, within its first GiB. */
export function cutsOf(bytes: Buffer): number[] {
  const gear = Array.from(
    { length: 256 },
    (_, byte) => parseInt(sha256(Uint8Array.of(byte)).slice(0, 8), 16),
  );
  const lengths: number[] = [];
  for (let start = 0; start < bytes.length;) {
    const longest = Math.min(262_144, bytes.length - start);
    let [length, hash] = [Math.min(16_384, longest), 0];
    while (length < longest) {
      hash = (2 * hash + gear[bytes[start + length++]]) % 2 ** 32;
      if (hash < 87_381) break;
    }
    lengths.push(length);
    start += length;
  }
  return lengths;
}
