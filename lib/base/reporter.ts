/** One piece of long work, measured in bytes. Disposing it ends it. */
export interface Task extends Disposable {
  advance(bytes: number): void;
}

/** Where conta's remarks go. Results and errors never pass through it. */
export interface Reporter {
  /** Something the user should look at, though the job goes on. */
  warn(message: string): void;
  /** What was done, or is being waited for. */
  note(message: string): void;
  /** Requests and decisions, for `-v`. */
  detail(message: string): void;
  task(label: string, totalBytes?: number): Task;
}

export const silentReporter: Reporter = {
  warn() {},
  note() {},
  detail() {},
  task: () => ({ advance() {}, [Symbol.dispose]() {} }),
};

export function totalSize(files: readonly { size: number }[]): number {
  return files.reduce((sum, { size }) => sum + size, 0);
}
