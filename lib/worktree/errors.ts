import { ContaError } from "../base/errors.ts";
import { quote } from "../base/text.ts";

/** What is at a path may be the only copy of someone's work. */
export class WouldLoseWorkError extends ContaError {
  constructor(name: string) {
    super(
      `${quote(name)} differs from what belongs there, and its content could not be had again. ` +
        `Move it away, or use --force to replace it.`,
    );
  }
}
