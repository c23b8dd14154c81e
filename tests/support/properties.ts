import assert from "node:assert/strict";
import * as fc from "fast-check";

/** Checks a property with a fixed seed, so that a run is the same everywhere. */
export function holds<T>(
  arbitrary: fc.Arbitrary<T>,
  check: (value: T) => unknown,
  numRuns = 200,
): Promise<void> {
  return fc.assert(fc.asyncProperty(arbitrary, async (value) => void await check(value)), {
    seed: 2026,
    numRuns,
  });
}

/**
 * Like `holds`, for a property that takes different paths. `check` names the one that each value
 * took, and each of `paths` must be taken by at least one value in fifty.
 */
export async function covers<T>(
  paths: string[],
  arbitrary: fc.Arbitrary<T>,
  check: (value: T) => string | Promise<string>,
  numRuns = 500,
): Promise<void> {
  const taken: string[] = [];
  await holds(arbitrary, async (value) => taken.push(await check(value)), numRuns);
  for (const path of paths) {
    const count = taken.filter((each) => each === path).length;
    assert.ok(count >= numRuns / 50, `only ${count} of ${numRuns} values were "${path}"`);
  }
}

/** For `covers`: whether `action` gave a result, or a refusal of the right class. */
export async function verdictOf(
  Refusal: new (...args: never[]) => Error,
  action: () => unknown,
): Promise<string> {
  return await rejectsOnlyWith(Refusal, async () => [await action()]) ? "read" : "refused";
}

/** The result, or undefined for a refusal of the right class. Any other error is a crash. */
export async function rejectsOnlyWith<T>(
  Refusal: new (...args: never[]) => Error,
  action: () => T,
): Promise<Awaited<T> | undefined> {
  try {
    return await action();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
  }
}

export const anyText = fc.string({
  unit: fc.oneof(
    fc.string({ unit: "binary", minLength: 1, maxLength: 1 }),
    fc.constantFrom(...'\\"\n\r ]#*a/'),
  ),
});

export function hex(digits: number): fc.Arbitrary<string> {
  return fc.uint8Array({ minLength: digits / 2, maxLength: digits / 2 }).map((bytes) =>
    bytes.toHex()
  );
}

/** `text` with a character put in, taken out or changed. */
export function mutated(text: string): fc.Arbitrary<string> {
  return fc.tuple(
    fc.noBias(fc.nat(text.length)),
    fc.nat(1),
    fc.constantFrom("", ...'{}[]",:\\ \t\n0.e-+/x\0\u00a0'),
  )
    .map(([at, removed, added]) => text.slice(0, at) + added + text.slice(at + removed));
}

/** A stream of `bytes` in chunks of `size`. */
export function chunked(bytes: Uint8Array, size: number): ReadableStream<Uint8Array> {
  return ReadableStream.from(
    Array.from(
      { length: Math.ceil(bytes.length / size) },
      (_, at) => new Uint8Array(bytes.subarray(at * size, (at + 1) * size)),
    ),
  );
}
