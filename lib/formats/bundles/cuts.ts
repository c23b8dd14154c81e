// Where a large file is cut. Each cut depends only on the bytes just before it, so an edit or an
// insertion changes the pieces around it and no others.
import { createHash } from "node:crypto";
import { free } from "../../streams/bytes.ts";

const KIB = 1024;
const GIB = 1024 * 1024 * 1024;

const GEAR = Int32Array.from(
  { length: 256 },
  (_, byte) => createHash("sha256").update(Uint8Array.of(byte)).digest().readInt32BE(),
);

interface Rule {
  shortest: number;
  longest: number;
  /** A cut follows the first byte that takes the gear hash below this. */
  threshold: number;
}

/** For a piece that starts at `offset`. Pieces grow far into a file, so that its recipe stays small. */
export function ruleAt(offset: number): Rule {
  const scale = 4 ** [GIB, 4 * GIB, 64 * GIB].filter((from) => offset >= from).length;
  return {
    shortest: 16 * KIB * scale,
    longest: Math.min(256 * KIB * scale, 8192 * KIB),
    threshold: Math.floor(2 ** 32 / (48 * KIB * scale)),
  };
}

/** The same pieces, however `source` is divided into chunks. Each is its receiver's own. */
export async function* cut(
  source: AsyncIterable<Uint8Array>,
): AsyncGenerator<Uint8Array<ArrayBuffer>> {
  let [offset, length] = [0, 0];
  let rule = ruleAt(offset);
  const gear = { hash: 0 };
  const parts: Uint8Array[] = [];
  for await (const chunk of source) {
    for (let at = 0; at < chunk.length;) {
      const from = at + Math.max(0, rule.shortest - length);
      const to = Math.min(chunk.length, at + rule.longest - length);
      const found = findCut(chunk, from, to, rule.threshold, gear);
      const end = found ?? to;
      parts.push(new Uint8Array(chunk.subarray(at, end)));
      length += end - at;
      at = end;
      if (found === undefined && length < rule.longest) continue;
      yield joined(parts.splice(0), length);
      offset += length;
      [length, rule, gear.hash] = [0, ruleAt(offset), 0];
    }
    free(chunk);
  }
  if (length > 0) yield joined(parts, length);
}

function findCut(
  bytes: Uint8Array,
  from: number,
  to: number,
  threshold: number,
  gear: { hash: number },
): number | undefined {
  // Bun compiles ahead of time, and this loop is many times faster where it can see every type.
  const view = new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length);
  const table = new Int32Array(GEAR.buffer);
  const end = to | 0;
  const limit = threshold >>> 0;
  let hash = gear.hash | 0;
  for (let at = from | 0; at < end; at++) {
    hash = (hash << 1) + table[view[at]] | 0;
    if (hash >>> 0 < limit) return at + 1;
  }
  gear.hash = hash;
}

function joined(parts: readonly Uint8Array[], length: number): Uint8Array<ArrayBuffer> {
  const [{ buffer }] = parts;
  if (parts.length === 1 && buffer instanceof ArrayBuffer) return new Uint8Array(buffer);
  const whole = Buffer.concat(parts, length);
  parts.forEach(free);
  return whole;
}
