import { mapAll } from "../base/concurrency.ts";
import { ContaError, messageOf, throwIfAny, UsageError } from "../base/errors.ts";
import { compareCodePoints, counted, firstFew, printable } from "../base/text.ts";
import { WouldLoseWorkError } from "../worktree/errors.ts";

const CAUSES_SHOWN = 10;

/** The failures of many pins, told by cause: one unreadable index fails them all in the same words. */
export class PinFailures {
  readonly #failures: { name: string; error: unknown }[] = [];

  async each<T extends { name: string }>(
    pins: readonly T[],
    jobs: number,
    work: (pin: T) => Promise<void>,
  ): Promise<void> {
    let mistake: UsageError | undefined;
    await mapAll(pins, jobs, async (pin) => {
      if (mistake) return;
      await work(pin).catch((error: unknown) => {
        // A wrong setting is no one pin's fault.
        if (error instanceof UsageError) mistake = error;
        else this.add(pin.name, error);
      });
    });
    if (mistake) throw mistake;
  }

  add(name: string, error: unknown): void {
    this.#failures.push({ name, error });
  }

  throwIfAny(): void {
    const sorted = this.#failures.sort((a, b) => compareCodePoints(a.name, b.name));
    const withoutHashes = (error: unknown): string =>
      messageOf(error).replace(/[0-9a-f]{40,}|search \w+/g, "");
    const groups = [...Map.groupBy(sorted, ({ error }) => withoutHashes(error)).values()];
    const namesOf = (some: readonly { name: string }[]): string =>
      firstFew(some.map(({ name }) => printable(name)));

    const errors = groups.slice(0, CAUSES_SHOWN).map(([{ name, error }, ...others]) => {
      const subject = error instanceof WouldLoseWorkError ? "" : `${printable(name)}: `;
      const rest = others.length > 0
        ? `\nThe same goes for ${counted(others.length, "other pin")}:${namesOf(others)}`
        : "";
      return new ContaError(subject + messageOf(error) + rest, { cause: error });
    });
    const untold = groups.slice(CAUSES_SHOWN).flat();
    if (untold.length > 0) {
      errors.push(new ContaError(`${untold.length} more failed:${namesOf(untold)}`));
    }
    throwIfAny(errors);
  }
}
