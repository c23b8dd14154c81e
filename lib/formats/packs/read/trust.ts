// What a reader remembers of an address: who signed there, and the last head. Whoever has the read
// key and the host can add a key file or move the ref, and only memory shows that up.
import { fileURLToPath } from "node:url";
import * as v from "valibot";
import { ContaError, DiskError, UsageError } from "../../../base/errors.ts";
import { parseJsonIfValid, quote } from "../../../base/text.ts";
import type { Services } from "../../../cache/services.ts";
import { realPathIfAny } from "../../../disk/paths.ts";
import { readTextIfAny } from "../../../disk/read.ts";
import { replaceFiles } from "../../../disk/replace.ts";
import { hostOf } from "../../../net/location.ts";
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
  /** From `--allow-unsigned`. It is never remembered. */
  allowsUnsigned = false;
  readonly #seen = new Set<string>();
  #head: string | undefined;

  private constructor(
    private readonly services: Services,
    readonly path: string,
    private memory: Memory | undefined,
    /** From `--signer`. If there are any, no other is accepted. */
    readonly named: readonly string[],
  ) {}

  /** `refPath` comes from the key, so another vault at the same address starts afresh. */
  static async load(
    services: Services,
    base: URL,
    refPath: string,
    named: readonly string[],
  ): Promise<Trust> {
    const address = (base.protocol === "file:" ? realPathIfAny(fileURLToPath(base)) : undefined) ??
      hostOf(base) + base.pathname.replace(/\/+$/, "");
    const path = services.cache.path("trust", `${await sha256Hex(`${address}\n${refPath}`)}.json`);
    const text = readTextIfAny(path);
    if (text === undefined) return new Trust(services, path, undefined, named);
    const memory = v.safeParse(Memory, parseJsonIfValid(text));
    if (!memory.success) {
      throw new ContaError(
        `${
          quote(path)
        }, the record of this vault's signers, is damaged. Remove it, and pass --signer once.`,
      );
    }
    return new Trust(services, path, memory.output, named);
  }

  get lastHead(): string | undefined {
    return this.memory?.head;
  }

  accepts(fingerprint: string): boolean {
    const known = this.named.length > 0 ? this.named : this.memory?.signers;
    return !known || known.includes(fingerprint) || this.#seen.has(fingerprint);
  }

  /** Those that are accepted so far. */
  get signers(): string[] {
    return [...new Set([...this.named, ...this.memory?.signers ?? [], ...this.#seen])];
  }

  /** Accepts this signer, and has `save` remember it. */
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
      this.services.cache.prepare("trust");
      await replaceFiles([[this.path, text]]);
    } catch (error) {
      if (!(error instanceof DiskError)) throw error;
      this.services.reporter.warn(
        `this vault's signers and head cannot be remembered: ${error.message}`,
      );
    }
  }
}
