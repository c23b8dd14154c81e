// `conta upload` of a store in a folder: its files go as they are.
import { createHash } from "node:crypto";
import { join, posix } from "node:path";
import { pathToFileURL } from "node:url";
import type { Backend } from "../backends/backend.ts";
import { FolderBackend } from "../backends/folder.ts";
import { type Parcel, parcelOf } from "../backends/send.ts";
import { ContaError } from "../base/errors.ts";
import { silentReporter } from "../base/reporter.ts";
import { counted, isHex, quote } from "../base/text.ts";
import type { Services } from "../cache/services.ts";
import { statIfAny } from "../disk/open_file.ts";
import { readBytesIfAny } from "../disk/read.ts";
import { bundlesNeeded, type Entry } from "../formats/bundles/catalogue.ts";
import { OBJECT_TYPE } from "../formats/objects/encode.ts";
import { Catalogues } from "./catalogues.ts";
import { Checks, namedByHash, type StoredFile } from "./checks.ts";
import { BINARY, bundlePath, BUNDLES, CATALOGUES, LIST, MARKER, NOTES, OBJECTS } from "./layout.ts";
import { storedObject } from "./objects.ts";
import { Store } from "./store.ts";

export interface StoreCopy {
  content: Parcel[];
  /** They go after the content, so that none names what is not there. */
  catalogues: Parcel[];
  /** The names that `finish` writes anew. */
  remade: string[];
  finish(): Promise<void>;
}

/** Undefined if `names`, which are below `folder`, have nothing of a store's. */
export function planCopy(
  folder: string,
  names: readonly string[],
  backend: Backend,
  services: Services,
): StoreCopy | undefined {
  const checks = new Checks(backend);
  const sizeOf = (name: string): number => statIfAny(join(folder, name))?.size ?? 0;
  const namesIn = (...parents: string[]): string[] =>
    names.filter((name) =>
      parents.includes(posix.dirname(name)) && isHex(posix.basename(name), 64)
    );
  function parcelFor(file: StoredFile, contentType: string): Parcel {
    const parcel = parcelOf(file.name, join(folder, file.name), contentType, file.check);
    return {
      ...parcel,
      // One object has many encodings, so another size is a reason to look, and no more.
      isRight: (size) => size === parcel.size || checks.isSound(file, "read"),
      put: (upload) => checks.put(file, { ...upload, isShared: file.size !== undefined }),
    };
  }
  const byHash = (name: string): Parcel =>
    parcelFor(namedByHash(name, sizeOf(name)), BINARY.contentType);
  const content = [
    ...namesIn(OBJECTS).map((name) =>
      parcelFor(storedObject(checks, posix.basename(name)), OBJECT_TYPE)
    ),
    ...namesIn(BUNDLES, NOTES).map(byHash),
  ];
  const leftOut: string[] = [];
  const catalogues = namesIn(CATALOGUES).filter((name) => {
    const isSound = name.endsWith(
      createHash("sha256").update(readBytesIfAny(join(folder, name)) ?? "").digest("hex"),
    );
    if (!isSound) leftOut.push(join(folder, name));
    return isSound;
  }).map(byHash);
  if (content.length === 0) return undefined;

  async function finish(): Promise<void> {
    if (content.every(({ name }) => name.startsWith(`${OBJECTS}/`)) && !names.includes(MARKER)) {
      return;
    }
    const copied = new Map(catalogues.map(({ name, size }) => [posix.basename(name), size]));
    const store = await Store.open(backend, services);
    await store.mark();
    await store.publishCopied(copied);
    if (leftOut.length > 0) {
      throw new ContaError(
        `${
          quote(leftOut[0])
        } is damaged, so the copy may lack files. Run "conta push --all" in a ` +
          `clone that has them all, delete that file, and run the command again.`,
      );
    }
    await requireWhole(folder, new Set(namesIn(BUNDLES)));
  }
  return { content, catalogues, remade: [MARKER, LIST], finish };
}

/** What a damaged store still has is worth copying, but the copy must not pass for a whole one. */
async function requireWhole(folder: string, bundles: ReadonlySet<string>): Promise<void> {
  const catalogues = new Catalogues(new FolderBackend(pathToFileURL(folder), silentReporter));
  const live = await catalogues.live();
  const isWhole = (entry: Entry): boolean =>
    bundlesNeeded(entry).every((each) => bundles.has(bundlePath(each)));
  const doubted = new Set<string>();
  for (const each of live) {
    for (const block of each.head.blocks.keys()) {
      const entries = await catalogues.tolerating(each.name, each.entries(block, block + 1));
      for (const entry of entries ?? []) if (!isWhole(entry)) doubted.add(entry.hash);
    }
  }
  const lost = [...await catalogues.lookUp(doubted)].filter(([, entries]) =>
    !entries.some(isWhole)
  );
  if (lost.length === 0 && (live.length > 0 || bundles.size === 0)) return;
  const what = lost.length > 0
    ? `bundles of ${counted(lost.length, "file")}`
    : "the catalogues of its bundles";
  throw new ContaError(
    `${quote(folder)} lacks ${what}, so the copy may too. ` +
      `Mend it with "conta push --all" in a clone that has the files, then run the command again.`,
  );
}
