import { join } from "node:path";
import * as v from "valibot";
import { ContaError } from "../../../base/errors.ts";
import { parseJsonIfValid, quote } from "../../../base/text.ts";
import { readTextIfAny } from "../../../disk/read.ts";
import { replaceFiles } from "../../../disk/replace.ts";
import { isSafeName } from "../../../worktree/names.ts";
import { CHECKOUT_STATE } from "../format/names.ts";

/** What a checkout wrote. It is kept beside the files, since the cache may hold no plaintext. */
export interface CheckoutState {
  vault: string;
  /** By path, the contents that conta may have left there, the newest last. */
  files: Map<string, string[]>;
  /** By path, the tree of each folder that was checked out whole. */
  trees: Map<string, string>;
}

const Stored = v.object({
  format: v.literal(1),
  vault: v.string(),
  files: v.array(
    v.tuple([
      v.pipe(
        v.string(),
        v.check((path) => path.split("/").every(isSafeName)),
      ),
      v.array(v.string()),
    ]),
  ),
  trees: v.array(v.tuple([v.string(), v.string()])),
});

export function stampOf({ size, content_hash }: { size: number; content_hash: string }): string {
  return `${size}:${content_hash}`;
}

export function readState(dest: string, vault: string): CheckoutState {
  const path = join(dest, CHECKOUT_STATE);
  const text = readTextIfAny(path);
  if (text === undefined) return { vault, files: new Map(), trees: new Map() };
  const { success, output: stored } = v.safeParse(Stored, parseJsonIfValid(text));
  if (!success) {
    throw new ContaError(
      `${quote(path)} is damaged. Remove it; files that differ will then count as yours.`,
    );
  }
  if (stored.vault !== vault) {
    throw new ContaError(`${quote(dest)} is a checkout of another vault: name another folder`);
  }
  return { vault, files: new Map(stored.files), trees: new Map(stored.trees) };
}

export function writeState(dest: string, { vault, files, trees }: CheckoutState): Promise<void> {
  const text = JSON.stringify({ format: 1, vault, files: [...files], trees: [...trees] });
  return replaceFiles([[join(dest, CHECKOUT_STATE), `${text}\n`]]);
}
