// What a reader remembers of an address: who signed there, and the last head. Whoever has the read
// key and the host can add a key file or move the ref, and only memory shows that up.
import { realpathSync } from "node:fs";
import { fileURLToPath } from "node:url";
import * as v from "valibot";
import { bestEffort, ContaError, DiskError, UsageError } from "../../../base/errors.ts";
import { quote } from "../../../base/text.ts";
import type { Context } from "../../../cache/context.ts";
import { readTextIfAny } from "../../../disk/read_text.ts";
import { replaceFiles } from "../../../disk/replace.ts";
import { sha256Hex } from "../../../streams/digests.ts";

const Memory = v.object({ signers: v.array(v.string()), head: v.optional(v.string()) });
type Memory = v.InferOutput<typeof Memory>;

export function parseFingerprint(text: string): string {
  const hex = /^(?:sha256:)?([0-9a-f]{16})$/.exec(text.trim().toLowerCase())?.[1];
  if (!hex) {
    throw new UsageError(
      `--signer is ${quote(text)}: give a fingerprint, which is sha256: and 16 hex digits`,
    );
  }
  return `sha256:${hex}`;
}

export class Trust {
  readonly #seen = new Set<string>();
  #head: string | undefined;

  private constructor(
    private readonly context: Context,
    readonly path: string,
    private memory: Memory | undefined,
    /** From `--signer`. If there are any, no other is accepted. */
    readonly named: readonly string[],
  ) {}

  /** `refPath` comes from the key, so another vault at the same address starts afresh. */
  static async load(
    context: Context,
    base: URL,
    refPath: string,
    named: readonly string[],
  ): Promise<Trust> {
    const address = bestEffort(() => realpathSync(fileURLToPath(base))) ??
      base.origin + base.pathname.replace(/\/+$/, "");
    const path = context.cache.path("trust", `${await sha256Hex(`${address}\n${refPath}`)}.json`);
    const text = readTextIfAny(path);
    const memory = text === undefined
      ? undefined
      : bestEffort(() => v.parse(Memory, JSON.parse(text)));
    if (text !== undefined && !memory) {
      throw new ContaError(
        `${
          quote(path)
        }, the record of this vault's signers, is damaged. Remove it, and pass --signer once.`,
      );
    }
    return new Trust(context, path, memory, named);
  }

  get lastHead(): string | undefined {
    return this.memory?.head;
  }

  /** Whether the signer is acceptable. If so, `save` will remember it. */
  admits(fingerprint: string): boolean {
    const known = this.named.length > 0 ? this.named : this.memory?.signers;
    if (known && !known.includes(fingerprint) && !this.#seen.has(fingerprint)) return false;
    this.#seen.add(fingerprint);
    return true;
  }

  /** For a writer's own key. */
  include(fingerprint: string): void {
    this.#seen.add(fingerprint);
  }

  /** For the writer of a new vault where another once was. */
  reset(): void {
    this.memory = undefined;
  }

  sawHead(id: string): void {
    this.#head = id;
  }

  async save(): Promise<void> {
    const signers = [...new Set([...this.memory?.signers ?? [], ...this.#seen])];
    const text = JSON.stringify({ signers, head: this.#head ?? this.lastHead });
    if (text === JSON.stringify(this.memory)) return;
    try {
      this.context.cache.place("trust");
      await replaceFiles([[this.path, text]]);
    } catch (error) {
      if (!(error instanceof DiskError)) throw error;
      this.context.reporter.warn(
        `this vault's signers and head cannot be remembered: ${error.message}`,
      );
    }
  }
}
