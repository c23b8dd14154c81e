// Puts a reference at a path of the user's, for `get -o` and `sync`.
import { lstatSync, readdirSync, realpathSync } from "node:fs";
import { resolve } from "node:path";
import { bestEffort, ContaError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { statIfAny } from "../disk/open_file.ts";
import { isInside } from "../disk/paths.ts";
import { placeOf } from "../disk/replace.ts";
import { StagedTree } from "../disk/staging.ts";
import { copyTree } from "../formats/objects/copy_tree.ts";
import { hashOfFile } from "../formats/objects/hash.ts";
import { folderHash } from "../formats/objects/local_tree.ts";
import { cachedObject, isAvailable } from "../formats/objects/store.ts";
import type { Client } from "./client.ts";
import { type Existing, isStream, OutputFiles, refuseFolder } from "./output_file.ts";
import { matches, type Reference } from "./reference.ts";

/** What is at a path, measured against the reference that belongs there. */
export type Standing =
  | { state: "right" | "missing" }
  | { state: "linked" | "other file"; file: Existing }
  /** `hash` is undefined for a folder that no object could hold, and for anything else. */
  | { state: "other"; hash: string | undefined };

export class Outputs {
  readonly #files: OutputFiles;

  constructor(private readonly client: Client) {
    this.#files = new OutputFiles(client);
  }

  /** A file at `path` is replaced, as `-o` does everywhere; a folder only if nothing is lost. */
  async get(reference: Reference, path: string, force: boolean): Promise<void> {
    if (reference.kind !== "object") refuseFolder(path);
    const standing = isStream(path) ? undefined : await this.standing(reference, path);
    if (standing?.state === "right") return;
    if (standing?.state === "other" && !force && !await this.canBeHadAgain(path, standing)) {
      throw someonesWork(path);
    }
    await this.write(reference, path);
  }

  async standing(reference: Reference, path: string): Promise<Standing> {
    const stats = statIfAny(path);
    if (!stats) return { state: "missing" };
    const file = await this.#files.inspect(path);
    if (file) {
      const isRight = reference.kind === "object"
        ? hashOfFile(file.digests, file.executable) === reference.hex
        : matches(reference, file.digests);
      return isRight && !file.linksIntoCache
        ? { state: "right" }
        : { state: isRight ? "linked" : "other file", file };
    }
    if (!stats.isDirectory()) return { state: "other", hash: undefined };
    const real = realpathSync(path);
    const hash = await folderHash(real, this.client.cache.receipts).catch(() => undefined);
    const isCopy = !isInside(real, this.client.cache.ownFolder);
    return reference.kind === "object" && hash === reference.hex && isCopy
      ? { state: "right" }
      : { state: "other", hash };
  }

  /** Whether replacing what is at `path` would lose nothing. */
  async canBeHadAgain(path: string, standing: Standing): Promise<boolean> {
    if (standing.state === "other") {
      if (standing.hash === undefined) return false;
      return readdirSync(path).length === 0 || await isAvailable(this.client, standing.hash);
    }
    if (standing.state !== "other file") return true;
    const { digests, executable } = standing.file;
    if (this.client.cache.receipts.wasPlaced(path, digests)) return true;
    using cached = await this.client.local.find(digests.sha1, {
      kind: "sha256",
      hex: digests.sha256,
    }, "bytes");
    if (cached || await isAvailable(this.client, hashOfFile(digests, executable))) return true;
    for await (const index of (await this.client.indexes()).inTurn(digests.sha256)) {
      if (index.find(digests.sha256).length > 0) return true;
    }
    return false;
  }

  /** Replaces whatever is at `path`, once the new content is verified and `lastLook` has passed. */
  async write(reference: Reference, path: string, lastLook?: () => Promise<void>): Promise<void> {
    const object = reference.kind === "object"
      ? await cachedObject(this.client, reference.hex)
      : undefined;
    using content = object?.kind === "directory" ? undefined : await this.client.bytes(reference);
    await lastLook?.();
    const executable = object?.executable;
    const target = resolve(path);
    const overFolder = bestEffort(() => lstatSync(target).isDirectory());
    if (overFolder && [".", this.client.cache.root].some((vital) => isInside(vital, target))) {
      throw new ContaError(
        `${quote(path)} holds the working directory or the cache: name a folder of its own`,
      );
    }
    if (content && !overFolder) return await this.#files.write(content, path, executable);
    if (isStream(path)) throw new ContaError(`a folder cannot be written to ${quote(path)}`);
    await this.#files.sweepBeside(target);
    using staged = await StagedTree.create(placeOf(target));
    if (content) await this.#files.write(content, staged.path, executable);
    else if (object) await copyTree(object.path, reference.hex, staged);
    staged.publish(target);
  }
}

export function someonesWork(name: string): ContaError {
  return new ContaError(
    `${quote(name)} differs from what belongs there, and its content could not be had again. ` +
      `Move it away, or use --force to replace it.`,
  );
}
