// Puts a reference at a path of the user's, for `-o` and `sync`: an ordinary, writable copy.
import { realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import { ContaError, ignore, UsageError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import type { Cache } from "../cache/cache.ts";
import type { Content } from "../disk/content.ts";
import { beginReading } from "../disk/mapped_writes.ts";
import { lstatIfAny, statIfAny } from "../disk/open_file.ts";
import { isInside } from "../disk/paths.ts";
import { type Receipts, snapshotOf } from "../disk/receipts.ts";
import type { StagedFile, StagedTree } from "../disk/staging.ts";
import { requireRoom } from "../formats/objects/admit.ts";
import { copyTree } from "../formats/objects/copy_tree.ts";
import { rememberExecutables } from "../formats/objects/executables.ts";
import { hashOfFile, isFileObject } from "../formats/objects/hash.ts";
import { folderHash } from "../formats/objects/local_tree.ts";
import { type CachedObject, openObject } from "../formats/objects/cached.ts";
import type { BundledFile } from "../store/bundled_file.ts";
import type { Use } from "../store/finder.ts";
import { RAW } from "../streams/codecs.ts";
import type { Digests } from "../streams/digests.ts";
import { WouldLoseWorkError } from "../worktree/errors.ts";
import { reservedProblem } from "../worktree/names.ts";
import { quoteRaw, rawBytes, type RawName } from "../worktree/raw_names.ts";
import {
  type Evidence,
  type FileOccupant,
  type FolderOccupant,
  type Occupant,
  Worktree,
  type WorktreeOptions,
} from "../worktree/worktree.ts";
import { matches, type Reference } from "./reference.ts";

/** Where verified content comes from. */
export interface Supply {
  bytes(reference: Reference): Promise<Content>;
  object(reference: Reference): Promise<CachedObject>;
  bundled<T>(reference: Reference, use: Use<T>): Promise<T | undefined>;
}

/** The memory of what conta has put where. By default it is the cache's receipts. */
export interface Ledger extends Pick<Evidence, "digestsOf" | "isUnchanged" | "hasCopy"> {
  recordPlaced(path: string, digests: Digests): void;
}

/** A "linked" path is right, but an edit to it would reach the cache, so it has to become a copy. */
export type Standing = "right" | "linked" | "missing" | "different";

export interface OutputOptions extends WorktreeOptions {
  /** The references come from a pin list, which may be a stranger's, and were not typed by the user. */
  isFromList?: boolean;
}

export class Outputs {
  readonly worktree: Worktree;

  constructor(
    private readonly supply: Supply,
    private readonly cache: Cache,
    private readonly searchPaths: readonly string[],
    private readonly options: OutputOptions,
    private readonly ledger: Ledger = ledgerOf(cache.receipts),
  ) {
    this.worktree = new Worktree({
      digestsOf: (file, isFresh) => ledger.digestsOf(file, isFresh),
      // A folder that no object could hold has no hash.
      hashOfFolder: (path, isFresh) =>
        folderHash(realpathSync(path), cache, { isFresh, onOpen: beginReading }).catch(
          ignore(ContaError),
        ),
      isUnchanged: (file) => ledger.isUnchanged(file),
      hasCopy: (occupant) => ledger.hasCopy?.(occupant) ?? hasCopyIn(supply, occupant),
    }, options);
  }

  standing(reference: Reference, path: string, occupant: Occupant): Standing {
    if (occupant.kind === "nothing" || occupant.path !== path) return "missing";
    if (!holds(occupant, reference)) return "different";
    return this.#leadsIntoCache(occupant) ? "linked" : "right";
  }

  /** Resolves to whether it had to write. Messages call the path `name`. */
  async put(reference: Reference, path: string, name = path): Promise<boolean> {
    const occupant = await this.worktree.inspect(path);
    if (this.standing(reference, path, occupant) === "right") return false;
    await this.replace(reference, path, { name, occupant });
    return true;
  }

  /** `executable` is for a plain hash, whose file otherwise keeps the mode of the one before. */
  async replace(
    reference: Reference,
    path: string,
    known: { name: string; occupant?: Occupant; executable?: boolean },
  ): Promise<void> {
    const { name, occupant = await this.worktree.inspect(path) } = known;
    if (!await this.worktree.mayReplace(occupant)) throw new WouldLoseWorkError(name);
    if (occupant.kind === "folder") this.#refuseVitalFolder(path);

    const isWritten = await this.supply.bundled(reference, async (file) => {
      const { kind } = file.entry;
      // The other way has the words for a plain hash that turns out to be no plain file's.
      if (kind === "folder" || (kind === "executable" && reference.kind !== "object")) return false;
      const executable = reference.kind === "object" ? kind === "executable" : known.executable;
      const fill: Fill = (staged) => {
        requireRoom(file.entry.size, () => staged.destination.folder, `the disk of ${quote(name)}`);
        return file.copyTo((chunk) => staged.write(chunk));
      };
      await this.#write(fill, path, name, executable);
      return true;
    });
    if (isWritten) return;

    const object = reference.kind === "object" ? await this.supply.object(reference) : undefined;
    if (object?.kind === "directory") {
      let executables: readonly RawName[] = [];
      const fill = async (staged: StagedTree): Promise<void> => {
        const check = this.options.isFromList ? refuseReservedName : undefined;
        executables = await copyTree(this.cache, object, staged, check);
      };
      if (!await this.worktree.writeFolder(resolve(path), fill)) throw new WouldLoseWorkError(name);
      return await rememberExecutables(this.cache, path, executables);
    }
    using content =
      await (object ? openObject(object, this.cache.receipts) : this.supply.bytes(reference));
    await this.#write(copying(content), path, name, object?.executable ?? known.executable);
  }

  /** Leaves `path` alone if it already holds `content`. */
  async putContent(content: Content, path: string): Promise<void> {
    const reference = { kind: "sha256", hex: content.digests.sha256 } as const;
    if (this.standing(reference, path, await this.worktree.inspect(path)) === "right") return;
    await this.#write(copying(content), path, path);
  }

  async #write(fill: Fill, path: string, name: string, executable?: boolean): Promise<void> {
    let digests: Digests | undefined;
    const isWritten = await this.worktree.writeFile(
      path,
      async (staged) => void (digests = await fill(staged)),
      executable,
    );
    if (!isWritten || !digests) throw new WouldLoseWorkError(name);
    this.ledger.recordPlaced(path, digests);
  }

  #leadsIntoCache(occupant: Occupant): boolean {
    if (isInside(occupant.path, this.cache.ownFolder)) return true;
    if (occupant.kind !== "file") return false;
    return [this.cache.root, ...this.searchPaths].some((folder) => {
      const cached = statIfAny(join(folder, occupant.digests.sha1));
      return cached?.ino === occupant.stats.ino && cached.dev === occupant.stats.dev;
    });
  }

  #refuseVitalFolder(path: string): void {
    if (!lstatIfAny(resolve(path))?.isDirectory()) return;
    if (![".", this.cache.root].some((vital) => isInside(vital, path))) return;
    throw new ContaError(
      `${quote(path)} holds the working directory or the cache: name a folder of its own`,
    );
  }
}

/** Writes verified content, and gives its digests. */
type Fill = (staged: StagedFile) => Promise<Digests>;

function copying(content: Content): Fill {
  return (staged) => staged.copy(content).then(() => content.digests);
}

/** Settled by fetching it: an index, or a host that says yes to every URL, may be wrong. */
export async function hasCopyIn(
  supply: Supply,
  occupant: FileOccupant | FolderOccupant,
): Promise<boolean> {
  async function isSame(file: BundledFile): Promise<boolean> {
    if (occupant.kind === "file" && file.entry.size !== occupant.digests.size) return false;
    await file.verify();
    return true;
  }
  async function isHad(reference: Reference): Promise<boolean> {
    try {
      if (await supply.bundled(reference, isSame)) return true;
      if (reference.kind === "object") await supply.object(reference);
      else (await supply.bytes(reference))[Symbol.dispose]();
      return true;
    } catch (error) {
      if (error instanceof UsageError || !(error instanceof ContaError)) throw error;
      return false;
    }
  }
  if (occupant.kind === "folder") {
    return occupant.hash !== undefined && await isHad({ kind: "object", hex: occupant.hash });
  }
  const { digests, stats } = occupant;
  const asExecutable = { kind: "object", hex: hashOfFile(digests, true) } as const;
  return (isFileObject(asExecutable.hex, digests, stats) && await isHad(asExecutable)) ||
    await isHad({ kind: "sha256", hex: digests.sha256, sha1: digests.sha1 });
}

function refuseReservedName(path: RawName): void {
  const problem = reservedProblem(rawBytes(path).toString());
  if (!problem) return;
  throw new ContaError(
    `the pinned folder holds ${quoteRaw(path)}, which ${problem}: pin it again without that`,
  );
}

function ledgerOf(receipts: Receipts): Ledger {
  return {
    digestsOf: (file, isFresh) =>
      receipts[isFresh ? "renew" : "check"](file.path, RAW, snapshotOf(file.stats), () => {
        beginReading(file);
        return file.hash();
      }),
    isUnchanged: ({ path, digests }) => receipts.wasPlaced(path, digests),
    recordPlaced: (path, digests) => receipts.recordPlaced(path, digests),
  };
}

function holds(occupant: Occupant, reference: Reference): boolean {
  if (occupant.kind === "folder") {
    return reference.kind === "object" && occupant.hash === reference.hex;
  }
  if (occupant.kind !== "file") return false;
  if (reference.kind !== "object") return matches(reference, occupant.digests);
  return isFileObject(reference.hex, occupant.digests, occupant.stats);
}
