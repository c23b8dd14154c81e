// Finds objects in a vault's data packs or loose beside them, and checks each against its id.
import { mapUntilFailure } from "../../../base/concurrency.ts";
import { DataError } from "../../../base/errors.ts";
import { quote } from "../../../base/text.ts";
import { filesAtOnce } from "../../../disk/limits.ts";
import type { Span } from "../../../net/headers.ts";
import { DATA_MEMBER_PREFIX, FILE_LIMIT, hasId, OBJECT_ID } from "../format/names.ts";
import { localMember, readDirectory } from "../format/zip.ts";
import { type Chunk, MissingFileError, type VaultHost } from "./host.ts";
import type { Listing, Pack } from "./listing.ts";

export interface PackSpan extends Span {
  pack: Pack;
}

/** Upstream sets no limit on a file, so a reader allows more than conta writes. */
const OBJECT_LIMIT = 4 * FILE_LIMIT;

/** Holds a commit with a message of some length. */
const FIRST_LEAD_BYTES = 4096;
/** Each is held in memory whole. */
const LOOSE_AT_ONCE = 8;

function idOfMember(name: string): string {
  const id = name.slice(DATA_MEMBER_PREFIX.length);
  if (name.startsWith(DATA_MEMBER_PREFIX) && OBJECT_ID.test(id)) return id;
  throw new DataError(`the member ${quote(name)} does not belong in a data pack`);
}

export class ObjectStore {
  readonly #spans = new Map<string, PackSpan>();
  readonly #directories = new Map<Pack, Promise<Map<string, Span>>>();
  /** Live packs first, since an archive may be dropped, and then the newest. */
  readonly #packs: Pack[];

  constructor(private readonly host: VaultHost, private readonly listing: Listing) {
    const packs = listing.dataPacks;
    const rank = ({ folder }: Pack): number => Number(folder === "archive");
    this.#packs = packs.toSorted((a, b) => rank(a) - rank(b) || b.epoch - a.epoch);
  }

  /** Takes an index's word for where an object is. The id is still checked. */
  hint(id: string, place: PackSpan): void {
    if ((this.#spans.get(id)?.pack.folder ?? "archive") === "archive") this.#spans.set(id, place);
  }

  isLocated(id: string): boolean {
    return this.#spans.has(id);
  }

  /** Falls back on the central directories. Undefined if it is in no pack, and so may be loose. */
  async locate(id: string): Promise<PackSpan | undefined> {
    if (this.listing.files.has(DATA_MEMBER_PREFIX + id)) return this.#spans.get(id);
    let damage: unknown;
    for (const pack of this.#packs) {
      if (this.#spans.has(id)) break;
      const span = (await this.directoryOf(pack).catch((error: unknown) => void (damage ??= error)))
        ?.get(id);
      if (span) this.#spans.set(id, { pack, ...span });
    }
    const place = this.#spans.get(id);
    if (!place && damage) throw damage;
    return place;
  }

  directoryOf(pack: Pack): Promise<Map<string, Span>> {
    return this.#directories.getOrInsertComputed(pack, () =>
      this.host.verifying(pack, async () => {
        const members = await readDirectory(pack.size, (span) => this.host.read(pack, span));
        return new Map(members.entries().map(([name, span]) => [idOfMember(name), span]));
      }));
  }

  /** Commits have no `at`, but lead their pack. The smallest named after `id` is the quickest. */
  async locateCommit(id: string): Promise<void> {
    const named = this.#packs.filter(({ commit }) => commit === id).sort((a, b) => a.size - b.size);
    for (const pack of [...named, ...this.#packs.filter(({ folder }) => folder === "snapshots")]) {
      if (this.#spans.has(id)) return;
      await this.locateLeadingCommits(pack, id).catch((error: unknown) => {
        if (!(error instanceof DataError)) throw error;
      });
    }
  }

  /** Places the commits at the start of a pack, up to `wanted`. They end where the ids stop rising. */
  locateLeadingCommits(pack: Pack, wanted?: string): Promise<void> {
    return this.host.verifying(pack, async () => {
      let [start, previous] = [0, ""];
      for (let window = FIRST_LEAD_BYTES;; window = Math.min(16 * window, 1 << 24)) {
        const bytes = await this.host.read(pack, {
          start,
          end: Math.min(pack.size, start + window),
        });
        let at = 0;
        for (let member = localMember(bytes, 0); member; member = localMember(bytes, at)) {
          const id = idOfMember(member.name);
          if (id <= previous) return;
          this.hint(id, { pack, start: start + member.start, end: start + member.end });
          if (id === wanted) return;
          [previous, at] = [id, member.end];
        }
        if (at === 0 || start + at >= pack.size) return;
        start += at;
      }
    });
  }

  /** Gives `use` each object's verified envelope, in no particular order. */
  async each(
    ids: Iterable<string>,
    keep: boolean,
    use: (id: string, envelope: Chunk) => Promise<void>,
  ): Promise<void> {
    const wanted: (PackSpan & { id: string })[] = [];
    const loose: string[] = [];
    for (const id of new Set(ids)) {
      const place = await this.locate(id);
      if (place) wanted.push({ id, ...place });
      else loose.push(id);
    }
    await mapUntilFailure(
      loose,
      filesAtOnce(LOOSE_AT_ONCE),
      async (id) => use(id, await this.#readLoose(id)),
    );
    for (const [pack, items] of Map.groupBy(wanted, ({ pack }) => pack)) {
      if (items.some(({ start, end }) => end - start > OBJECT_LIMIT)) {
        throw new DataError(`${pack.path}: an object is over 1 GiB`);
      }
      await this.host.readEach(pack, items, keep, async ({ id }, envelope) => {
        if (!await hasId(envelope, id)) {
          throw new DataError(`the object ${id} does not match its id`);
        }
        await use(id, envelope);
      });
    }
  }

  async #readLoose(id: string): Promise<Chunk> {
    const envelope = await this.host.readUnlisted(DATA_MEMBER_PREFIX + id, OBJECT_LIMIT).catch(
      (cause: unknown) => {
        if (!(cause instanceof MissingFileError)) throw cause;
        throw new DataError(
          `the object ${id} is in none of the packs that manifest.json lists, nor loose (${cause.message})`,
        );
      },
    );
    if (!await hasId(envelope, id)) throw new DataError(`the object ${id} does not match its id`);
    return envelope;
  }

  /** Each of `ids` once, by id. */
  async read<T>(
    ids: Iterable<string>,
    keep: boolean,
    open: (envelope: Chunk, id: string) => T | Promise<T>,
  ): Promise<Map<string, T>> {
    const results = new Map<string, T>();
    await this.each(
      ids,
      keep,
      async (id, envelope) => void results.set(id, await open(envelope, id)),
    );
    return results;
  }
}
