import type { Task } from "../base/reporter.ts";
import { formatDuration, formatSize } from "../base/text.ts";

const FRAME_MS = 100;
/** Work that is over sooner than this would only flicker. */
const SHOW_AFTER_MS = 200;
const SPEED_WINDOW_MS = 3000;
const BAR_WIDTH = 12;
const CLEAR_LINE = "\r\x1b[K";

interface Work {
  label: string;
  total: number | undefined;
  done: number;
}

/** One line at the foot of a terminal that sums up the work in progress. */
export class ProgressLine {
  readonly #active = new Set<Work>();
  #finishedBytes = 0;
  #samples: { at: number; done: number }[] = [];
  #timer: ReturnType<typeof setInterval> | undefined;
  #shown = false;

  constructor(private readonly write: (text: string) => void) {}

  task(label: string, total?: number): Task {
    const work: Work = { label, total, done: 0 };
    if (this.#active.size === 0) {
      this.#finishedBytes = 0;
      this.#samples = [{ at: performance.now(), done: 0 }];
      this.#timer = setInterval(() => this.#draw(), FRAME_MS);
    }
    this.#active.add(work);
    return {
      advance: (bytes) => void (work.done += bytes),
      [Symbol.dispose]: () => {
        if (!this.#active.delete(work)) return;
        this.#finishedBytes += work.done;
        if (this.#active.size > 0) return;
        clearInterval(this.#timer);
        this.clear();
      },
    };
  }

  /** Makes room for a message. The line comes back with the next frame. */
  clear(): void {
    if (this.#shown) this.write(CLEAR_LINE);
    this.#shown = false;
  }

  #draw(): void {
    const active = [...this.#active];
    const done = active.reduce((sum, work) => sum + work.done, this.#finishedBytes);
    const total = active.reduce((sum, work) => sum + (work.total ?? NaN), this.#finishedBytes);
    const at = performance.now();
    this.#samples.push({ at, done });
    while (this.#samples.length > 2 && at - this.#samples[0].at > SPEED_WINDOW_MS) {
      this.#samples.shift();
    }
    const [oldest] = this.#samples;
    if (at - oldest.at < SHOW_AFTER_MS) return;

    const perMs = (done - oldest.done) / (at - oldest.at);
    const share = Math.min(1, done / total);
    const bar = "=".repeat(Math.round((share || 0) * BAR_WIDTH)).padEnd(BAR_WIDTH);
    const parts = [
      total > 0
        ? `[${bar}] ${String(Math.floor(share * 100)).padStart(3)}% of ${formatSize(total)}`
        : formatSize(done),
      `${formatSize(perMs * 1000)}/s`.padStart(11),
      total > done && perMs > 0 && `${formatDuration((total - done) / perMs)} left`,
      active.length === 1 ? active[0].label : `${active.length} files at once`,
    ];
    // With wrapping off, the terminal cuts a long label itself, whatever its characters' widths.
    this.write(`${CLEAR_LINE}\x1b[?7l${parts.filter(Boolean).join("  ")}\x1b[?7h`);
    this.#shown = true;
  }
}
