import { join, resolve, sep } from "node:path";
import { ignoring, UNREACHABLE, UNWRITABLE } from "../base/errors.ts";
import type { Task } from "../base/reporter.ts";
import { isCount, isHex, isRecord, parseJsonIfValid } from "../base/text.ts";
import { isWindows } from "../platform/mod.ts";
import { native, nodeFs, type Stats } from "../platform/native.ts";
import { type Codec, RAW } from "../streams/codecs.ts";
import type { Digests } from "../streams/digests.ts";
import { removeFile, removeIfPossible } from "./cleanup.ts";
import { fingerprint, namesIn, OpenFile, statIfAny } from "./open_file.ts";

/** File systems keep times in steps of up to 2 s, and an edit within a step leaves no trace. */
const SETTLING_MS = 2000;

/** What `stat` says about a file or a whole tree. */
export interface Snapshot {
  fingerprint: string;
  /** The latest time at which it can have changed. */
  changedAtMs: number;
}

export interface Receipt extends Digests {
  /** The file's path, relative if it is inside the cache, which may be mounted anywhere. */
  subject: string;
  fingerprint: string;
  takenAtMs: number;
  /** Whether conta itself put this content there. */
  placed: boolean;
}

export function snapshotOf(stats: Stats): Snapshot {
  // Deno gives ctime in whole seconds, so the true one may be almost a second later.
  const changedAtMs = stats.ctimeMs + (stats.ctimeMs % 1000 === 0 ? 999 : 0);
  return { fingerprint: fingerprint(stats), changedAtMs };
}

export function vouchesFor(receipt: Receipt, now: Snapshot): boolean {
  return receipt.fingerprint === now.fingerprint && hasSettled(now, receipt.takenAtMs);
}

/** Whether any edit after `atMs` would show in `stat`. */
export function hasSettled({ changedAtMs }: Snapshot, atMs: number): boolean {
  return atMs > changedAtMs + SETTLING_MS;
}

/** Whether only this user or root can have written the file. On Windows `stat` does not say. */
export function isTrustworthy({ uid, mode }: Stats): boolean {
  return isWindows || (uid === 0 || uid === native.uid()) && (mode & 0o022) === 0;
}

export function parseReceipt(text: string): Receipt | undefined {
  const value = parseJsonIfValid(text);
  if (!isRecord(value)) return undefined;
  const { subject, fingerprint, takenAtMs, placed, sha1, sha256, size } = value;
  const valid = typeof subject === "string" && typeof fingerprint === "string" &&
    isCount(takenAtMs) && typeof placed === "boolean" &&
    (sha1 === "" || isHex(sha1, 40)) && isHex(sha256, 64) && isCount(size);
  return valid ? { subject, fingerprint, takenAtMs, placed, sha1, sha256, size } : undefined;
}

/** What a receipt's digests cover: what a file decodes to, or a folder's tree. */
export type View = Codec | "tree";

function nameOf(view: View): string {
  if (view === "tree") return view;
  return view === RAW ? "plain" : view.name;
}

/** Remembers the digests of files, so that an unchanged one is not read again. */
export class Receipts {
  readonly #user = native.uid();

  constructor(
    private readonly cacheRoot: string,
    private readonly folder: string,
    private readonly prepareFolder: () => void,
  ) {}

  /** The digests in a receipt that still holds, else those from `measure`, which gets one. */
  async check(
    path: string,
    view: View,
    now: Snapshot,
    measure: () => Promise<Digests>,
  ): Promise<Digests> {
    return this.#read(path, view).find((receipt) => vouchesFor(receipt, now)) ??
      await this.renew(path, view, now, measure);
  }

  /** Measures whatever the receipts say. */
  async renew(
    path: string,
    view: View,
    now: Snapshot,
    measure: () => Promise<Digests>,
  ): Promise<Digests> {
    const takenAtMs = Date.now();
    const digests = await measure();
    const placed = this.wasPlaced(path, digests);
    this.#write(path, view, { ...digests, fingerprint: now.fingerprint, takenAtMs, placed });
    return digests;
  }

  digestsOf(file: OpenFile, codec = RAW): Promise<Digests> {
    return this.check(file.path, codec, snapshotOf(file.stats), () => file.hash(codec));
  }

  /** Hashes a file whatever its receipt says, and renews that. */
  async rehash(path: string, codec: Codec, task?: Task): Promise<Digests> {
    using file = OpenFile.open(path);
    return await this.renew(path, codec, snapshotOf(file.stats), () => file.hash(codec, task));
  }

  /** Notes that conta wrote `path`. A receipt that young vouches for nothing, so none is given. */
  recordPlaced(path: string, digests: Digests): void {
    this.#write(path, RAW, { ...digests, fingerprint: "", takenAtMs: 0, placed: true });
  }

  wasPlaced(path: string, { sha256 }: Digests): boolean {
    return this.#read(path, RAW).some((receipt) => receipt.placed && receipt.sha256 === sha256);
  }

  /** Removes this user's receipts for files that are gone. */
  sweep(): void {
    for (const name of namesIn(this.folder)) {
      if (!name.endsWith(`.${this.#user}`)) continue;
      const path = join(this.folder, name);
      const receipt = parseReceipt(
        ignoring(UNREACHABLE, () => nodeFs().readFileSync(path, "utf8")) ?? "",
      );
      if (!receipt || !statIfAny(resolve(this.cacheRoot, receipt.subject))) removeIfPossible(path);
    }
  }

  #subject(path: string): string {
    const absolute = resolve(path);
    return absolute.startsWith(this.cacheRoot + sep)
      ? absolute.slice(this.cacheRoot.length + 1)
      : absolute;
  }

  /** FNV-1a, because loading a real hash would slow every hit. The subject settles collisions. */
  #pathFor(subject: string, view: View, user: number): string {
    let hash = 0xcbf29ce484222325n;
    for (let at = 0; at < subject.length; at++) {
      hash = BigInt.asUintN(64, (hash ^ BigInt(subject.charCodeAt(at))) * 0x100000001b3n);
    }
    return join(this.folder, `${hash.toString(16)}.${nameOf(view)}.${user}`);
  }

  /** This user's receipt and root's. Anyone else could vouch for bytes of their own choosing. */
  #read(path: string, view: View): Receipt[] {
    const subject = this.#subject(path);
    return [...new Set([this.#user, 0])].flatMap((user) => {
      using file = OpenFile.tryOpen(this.#pathFor(subject, view, user));
      if (!file || !isTrustworthy(file.stats)) return [];
      const receipt = parseReceipt(file.read(0, Math.min(file.stats.size, 1 << 16)).toString());
      return receipt?.subject === subject ? [receipt] : [];
    });
  }

  /** Not staged: a torn receipt does not parse, and is simply made again. */
  #write(path: string, view: View, fields: Omit<Receipt, "subject">): void {
    const subject = this.#subject(path);
    const target = this.#pathFor(subject, view, this.#user);
    const { sha1, sha256, size, fingerprint, takenAtMs, placed } = fields;
    const receipt: Receipt = { subject, sha1, sha256, size, fingerprint, takenAtMs, placed };
    ignoring(UNWRITABLE, () => {
      this.prepareFolder();
      removeFile(target);
      nodeFs().writeFileSync(target, JSON.stringify(receipt), { flag: "wx", mode: 0o644 });
    });
  }
}
