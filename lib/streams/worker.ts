// The far side of threads.ts. It is a further entry point of every build.
import { ownBuffer } from "./bytes.ts";
import { ENGINES } from "./engines.ts";
import type { Engine, StepRequest, StepResult } from "./threads.ts";

// Typed by hand, because the rest of the program is checked against a window's globals.
declare const self: {
  onmessage: (event: { data: StepRequest }) => void;
  postMessage(result: StepResult, transfer: ArrayBuffer[]): void;
};

const engines = new Map<number, Engine>();

self.onmessage = async ({ data: { job, name, chunks, isLast = false } }) => {
  const engine = engines.getOrInsertComputed(job, ENGINES[name]);
  if (!chunks) {
    engines.delete(job);
    return engine[Symbol.dispose]();
  }
  const output = await engine.step(chunks, isLast);
  self.postMessage({ job, output }, output.flatMap((chunk) => ownBuffer(chunk) ?? []));
};
