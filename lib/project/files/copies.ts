// Before a pinned file is replaced or removed, its content is seen elsewhere, or put there.
import { lazy, Slots } from "../../base/concurrency.ts";
import { DataError, ignore } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { Client } from "../../client/client.ts";
import { hasCopyIn } from "../../client/outputs.ts";
import { admitFile } from "../../formats/objects/admit.ts";
import { lookUpObject } from "../../formats/objects/cached.ts";
import { hashOfFile } from "../../formats/objects/hash.ts";
import { overlap } from "../../net/location.ts";
import type { BundledFile } from "../../store/bundled_file.ts";
import type { Source } from "../../store/pack.ts";
import type { FileOccupant, FolderOccupant } from "../../worktree/worktree.ts";
import { isInAnyStore, readPushed } from "../clone/pushed.ts";
import { readConsent } from "../clone/record.ts";
import type { Connection } from "../connect.ts";
import type { Project } from "../project.ts";
import type { Workspace } from "./survey.ts";

type Occupant = FileOccupant | FolderOccupant;

/**
 * Gives the test of whether what is at the path `name` may go. Those that `mustGo` are put in the
 * outbox if they are found nowhere else.
 */
export function copyKeeper(
  { project, copy, services: { cache, reporter } }: Workspace,
  connection: Connection,
  mustGo: ReadonlySet<string>,
): (name: string, occupant: Occupant) => Promise<boolean> {
  const { places } = project;
  const client = acceptedOnly(project, connection);
  const records = lazy(() =>
    Promise.resolve({ ...readConsent(places), pushed: readPushed(places) })
  );
  const outbox = lazy(async () =>
    (await import("../clone/outbox.ts")).outboxOf(places, { cache, reporter })
  );
  const writingOutbox = new Slots(1);
  const isSound = (file: BundledFile): Promise<boolean> => file.verify().then(() => true);
  const sourceAt = async (path: string, hash: string): Promise<Source | undefined> =>
    await (await import("../../store/sources.ts")).sourceIfRight(cache, path, hash);

  /** A cache may be deleted at any moment, so it does not count for what no store has. */
  async function keepInOutbox(path: string, hash: string): Promise<boolean> {
    const box = await outbox();
    const entry = (await box.entriesOf(new Set([hash]))).get(hash);
    if (entry && await isSound(box.file(entry)).catch(ignore(DataError))) return true;
    using _turn = await writingOutbox.take();
    const source = await sourceAt(path, hash);
    return source !== undefined && (await box.add([source])).length > 0;
  }

  /** Copying it is quicker than fetching it, and needs no network. */
  async function keepInCache(path: string, hash: string): Promise<boolean> {
    if (await client.bundled({ kind: "object", hex: hash }, isSound, true)) return true;
    if (await lookUpObject(cache, hash)) return true;
    const source = await sourceAt(path, hash);
    if (!source || source.kind === "folder") return false;
    const file = {
      content: source.stream(),
      executable: source.kind === "executable",
      size: source.size,
    };
    return (await admitFile(cache, file, () => {})).hash === hash;
  }

  async function hasCopy(occupant: Occupant, hash: string | undefined): Promise<boolean> {
    if (hash === undefined) return await hasCopyIn(client, occupant);
    const { own, fetched, pushed } = await records();
    const isStored = isInAnyStore(pushed, hash);
    if (own.has(hash) && !isStored) return await keepInOutbox(occupant.path, hash);
    return ((isStored || fetched.has(hash)) && await keepInCache(occupant.path, hash)) ||
      await hasCopyIn(client, occupant);
  }

  /** Each path is asked about twice: before its new content is fetched, and just before it goes. */
  const seen = new Set<string | undefined>();
  return async (name, occupant) => {
    const hashes = occupant.kind === "folder"
      ? [occupant.hash]
      : [occupant.digests.sha256, hashOfFile(occupant.digests, true)];
    const held = hashes.find((hash) => hash === copy.held.get(name)?.hash);
    if (held && seen.has(held)) return true;
    let isSafe = await hasCopy(occupant, held);
    if (!isSafe && held && mustGo.has(name) && await keepInOutbox(occupant.path, held)) {
      reporter.note(`found ${quote(name)} nowhere else, so the outbox keeps it as ${held}`);
      isSafe = true;
    }
    if (isSafe) seen.add(held);
    return isSafe;
  };
}

/** Asking a store for a copy tells it the hash of a file of the user's, and a short secret can be guessed from that. */
function acceptedOnly(project: Project, { settings, services, client }: Connection): Client {
  const origins = lazy(async () => {
    const all = await client.origins();
    const strangers = project.storesWithTrust().filter(({ trust }) => trust === "none");
    const isDoubted = (url: URL): boolean => strangers.some((store) => overlap(store.url, url));
    return { ...all, repositories: all.repositories.filter((url) => !isDoubted(url)) };
  });
  return new Client(settings, services, origins, client.outboxes);
}
