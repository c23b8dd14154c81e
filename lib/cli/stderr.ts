import { ignoring, UNWRITABLE } from "../base/errors.ts";
import { type Reporter, silentReporter, type Task } from "../base/reporter.ts";
import { printable } from "../base/text.ts";
import { writeAll } from "../disk/write.ts";
import { native } from "../platform/native.ts";
import { ProgressLine } from "./progress.ts";

const RED = 31;
const YELLOW = 33;

/** A log that is closed or full must not fail the job, and there is nowhere to say so. */
function write(text: string): void {
  ignoring(
    [...UNWRITABLE, "EPIPE", "EBADF", "EIO"],
    () => writeAll(2, new TextEncoder().encode(text)),
  );
}

/** Plain lines for a log; on a terminal, colour and a progress line too. */
export class StderrReporter implements Reporter {
  level: "quiet" | "normal" | "verbose" = "normal";
  showsProgress = true;
  readonly #progress = new ProgressLine(write);
  #interactive: boolean | undefined;

  error(message: string): void {
    this.#print(this.#paint(RED, "conta:"), message);
  }

  warn(message: string): void {
    this.#print(this.#paint(YELLOW, "conta: warning:"), message);
  }

  note(message: string): void {
    if (this.level !== "quiet") this.#print("conta:", message);
  }

  detail(message: string): void {
    if (this.level === "verbose") this.#print("conta:", message);
  }

  task(label: string, totalBytes?: number): Task {
    const shown = this.showsProgress && this.level !== "quiet" && this.#isInteractive();
    return shown ? this.#progress.task(printable(label), totalBytes) : silentReporter.task(label);
  }

  #isInteractive(): boolean {
    return this.#interactive ??= native.variable("TERM") !== "dumb" && native.isTerminal(2);
  }

  #paint(colour: number, text: string): string {
    return this.#isInteractive() && !native.variable("NO_COLOR")
      ? `\x1b[${colour}m${text}\x1b[0m`
      : text;
  }

  /** System errors repeat file names as they are, so nothing is trusted to be printable. */
  #print(prefix: string, message: string): void {
    this.#progress.clear();
    write(`${prefix} ${message.split("\n").map(printable).join("\n")}\n`);
  }
}
