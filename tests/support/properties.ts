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
    fc.nat(text.length),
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
      (_, at) => bytes.subarray(at * size, (at + 1) * size),
    ),
  );
}
