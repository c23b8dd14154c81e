// Feeds one parser mutated inputs until the time is up. Each is saved first, in case of a hang or a crash.
import { writeFileSync } from "node:fs";
import { ContaError } from "../../lib/base/errors.ts";
import { TARGETS } from "./targets.ts";

const SLOWEST_MS = 1000;
const MOST_MEMORY = 768 * 1024 * 1024;
const LARGEST_INPUT = 256 * 1024;

const [name, seconds, seed, saved] = Deno.args;
const target = TARGETS[name];
const seeds = await target.seeds();

let state = Number(seed) || 1;
function below(limit: number): number {
  state ^= state << 13;
  state ^= state >>> 17;
  state ^= state << 5;
  return (state >>> 0) % limit;
}

const TOKENS = [
  ..."\0\n\r\t \\\"'#[]{}(),:=/*.-%0789e",
  "\ufeff",
  "\u2028",
  "..",
  "\\ud800",
  "null",
  "9".repeat(20),
];

function mutate(input: Uint8Array): Buffer<ArrayBuffer> {
  const start = below(input.length + 1);
  const piece = input.subarray(start, start + 1 + below(below(2) ? 2 : 40));
  const token = Buffer.from(TOKENS[below(TOKENS.length)]);
  // Long runs find what is slower than linear.
  const repeated = (bytes: Uint8Array): Uint8Array =>
    Buffer.alloc(bytes.length * (below(30) ? 2 : below(50_000)), bytes.length > 0 ? bytes : 0);
  const replacements = [
    () => new Uint8Array(),
    () => piece.map(() => below(256)),
    () => piece.map(() => 255),
    () => piece.map((byte) => byte + 1),
    () => Buffer.concat([token, piece]),
    () => Buffer.concat([repeated(token), piece]),
    () => repeated(piece),
  ];
  const middle = replacements[below(replacements.length)]();
  return Buffer.concat([input.subarray(0, start), middle, input.subarray(start + piece.length)])
    .subarray(0, LARGEST_INPUT);
}

const counts = { read: 0, refused: 0 };
for (const end = Date.now() + Number(seconds) * 1000; Date.now() < end;) {
  let input = mutate(seeds[below(seeds.length)]);
  while (below(2)) input = mutate(input);
  writeFileSync(saved, input);
  const started = performance.now();
  try {
    await target.parse(input);
    counts.read++;
  } catch (error) {
    if (!(error instanceof ContaError)) throw error;
    counts.refused++;
  }
  if (performance.now() - started > SLOWEST_MS) throw new Error("an input took too long");
  if (Deno.memoryUsage().rss > MOST_MEMORY) throw new Error("an input took too much memory");
}
console.log(`${name}: ${counts.read} read, ${counts.refused} refused`);
Deno.exit(0);
