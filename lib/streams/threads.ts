// Runs engines on worker threads, at most one for each core.
import { ContaError } from "../base/errors.ts";
import { ownBuffer } from "./bytes.ts";

/** Works on one stream, some chunks at a time. */
export interface Engine extends Disposable {
  /** Takes over `chunks`, and resolves to the output that they complete. */
  step(chunks: Uint8Array[], isLast: boolean): Promise<Uint8Array[]>;
}

export type EngineName =
  | "both digests"
  | "sha256"
  | "gzip"
  | "zstd"
  | "fast zstd"
  | "zstd pieces"
  | "unzstd";

/** Asks a thread for one step. With no `chunks`, it is told that the job is over. */
export interface StepRequest {
  job: number;
  name: EngineName;
  chunks?: Uint8Array[];
  isLast?: boolean;
}

export interface StepResult {
  job: number;
  output: Uint8Array[];
}

interface Thread {
  worker: Worker;
  /** For each job, the steps that have been asked for and not yet answered. */
  jobs: Map<number, PromiseWithResolvers<Uint8Array[]>[]>;
  failure?: Error;
}

const threads = new Set<Thread>();
let lastJob = 0;
let keepsIdle = false;

/** For the command line, which exits by itself. It saves the start of a thread for each file. */
export function keepIdleThreads(): void {
  keepsIdle = true;
}

export function engineOnThread(name: EngineName): Engine {
  const thread = leastBusyThread();
  const job = ++lastJob;
  const steps = thread.jobs.getOrInsert(job, []);
  return {
    step(chunks, isLast) {
      if (thread.failure) return Promise.reject(thread.failure);
      const result = Promise.withResolvers<Uint8Array[]>();
      // A caller may ask for several steps at once, and then stop at the first that fails.
      result.promise.catch(() => {});
      steps.push(result);
      const request: StepRequest = { job, name, chunks, isLast };
      thread.worker.postMessage(request, chunks.flatMap((chunk) => ownBuffer(chunk) ?? []));
      return result.promise;
    },
    [Symbol.dispose]() {
      if (!thread.jobs.delete(job)) return;
      if (thread.jobs.size > 0 || keepsIdle) return thread.worker.postMessage({ job, name });
      // An idle thread would keep a program that uses the library from ending.
      thread.worker.terminate();
      threads.delete(thread);
    },
  };
}

function leastBusyThread(): Thread {
  const [best] = [...threads].sort((a, b) => a.jobs.size - b.jobs.size);
  if (best?.jobs.size === 0 || threads.size >= navigator.hardwareConcurrency) return best;
  const worker = new Worker(new URL("./worker.ts", import.meta.url), { type: "module" });
  const thread: Thread = { worker, jobs: new Map() };
  worker.onmessage = ({ data: { job, output } }: MessageEvent<StepResult>) =>
    thread.jobs.get(job)?.shift()?.resolve(output);
  worker.onerror = (event) => {
    event.preventDefault();
    threads.delete(thread);
    thread.failure = new ContaError(`a worker thread failed: ${event.message}`);
    for (const step of [...thread.jobs.values()].flat()) step.reject(thread.failure);
  };
  threads.add(thread);
  return thread;
}
