import { ContaError, messageOf } from "./errors.ts";
import { counted, firstFew, indented } from "./text.ts";

/** Gathers what is wrong, so that one run reports it all. Each line starts with its file. */
export class Findings {
  readonly problems = new Set<string>();
  readonly warnings = new Set<string>();

  /** A maintainer's check lists every problem. Elsewhere the first few tell the cause. */
  constructor(private readonly showsAll = true) {}

  /** The result of `action`, or undefined with its complaint noted. */
  attempt<T>(action: () => T): T | undefined {
    try {
      return action();
    } catch (error) {
      if (!(error instanceof ContaError)) throw error;
      this.problems.add(messageOf(error));
    }
  }

  throwIfAny(next: string): void {
    if (this.problems.size === 0) return;
    const found = counted(this.problems.size, "problem");
    throw new ContaError(
      `found ${found}:${(this.showsAll ? indented : firstFew)([...this.problems])}\n${next}`,
    );
  }
}
