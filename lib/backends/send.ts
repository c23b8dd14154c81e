// Sends write-once files: only those that the store lacks, in parallel.
import { mapUntilFailure } from "../base/concurrency.ts";
import { ContaError, DataError, DiskError, throwIfAny } from "../base/errors.ts";
import { type Reporter, type Task, totalSize } from "../base/reporter.ts";
import { counted, printable, quote } from "../base/text.ts";
import { OpenFile, statIfAny } from "../disk/open_file.ts";
import { SourceError } from "../net/transport.ts";
import { type ByteStream, checkedBy, observe } from "../streams/bytes.ts";
import { type Backend, IMMUTABLE, type Upload } from "./backend.ts";

/** A file that belongs in a store under a name that its content decides. */
export interface Parcel {
  name: string;
  /** About how many bytes it has, for showing progress. */
  size: number;
  /** Prepares the upload, and disposes of whatever that took. */
  open(): Promise<Upload & Disposable>;
  /**
   * Whether the file that the store has under this name is right. If not, it is replaced. Where that
   * would not be safe, this fails.
   */
  isRight(size: number | undefined): boolean | Promise<boolean>;
  /** Stores it, where a plain `create` would not do. */
  put?(upload: Upload): Promise<unknown>;
}

export async function missingFrom(
  backend: Backend,
  parcels: readonly Parcel[],
  jobs: number,
): Promise<Parcel[]> {
  const known = await backend.statMany?.(parcels.map(({ name }) => name));
  const missing = await mapUntilFailure(parcels, jobs, async (parcel) => {
    const stat = known?.has(parcel.name) ? known.get(parcel.name) : await backend.stat(parcel.name);
    return stat && await parcel.isRight(stat.size) ? [] : [parcel];
  });
  return missing.flat();
}

/** A file that cannot be read does not stop the rest, but a store that fails does. */
export async function sendAll(
  backend: Backend,
  parcels: readonly Parcel[],
  jobs: number,
  reporter: Reporter,
): Promise<void> {
  using task = reporter.task(`uploading ${counted(parcels.length, "file")}`, totalSize(parcels));
  const faults: unknown[] = [];
  // The largest first, so that no long upload is left to run alone at the end.
  await mapUntilFailure(parcels.toSorted((a, b) => b.size - a.size), jobs, async (parcel) => {
    try {
      using upload = await parcel.open();
      const shown = withProgress(upload, parcel.size, task);
      if (parcel.put) await parcel.put(shown);
      else if (!await backend.create(parcel.name, shown)) {
        await parcel.isRight((await backend.stat(parcel.name))?.size);
      }
    } catch (error) {
      const isStores = error instanceof SourceError || error instanceof DiskError;
      if (isStores || !(error instanceof ContaError)) throw error;
      faults.push(error);
    }
  });
  throwIfAny(faults);
}

/** Advances `task` by `share` in all, however often the stream is started. */
export function withProgress(upload: Upload, share: number, task: Task): Upload {
  let furthest = 0;
  function stream(): ByteStream {
    let position = 0;
    return upload.stream().pipeThrough(observe(({ length }) => {
      position += length;
      task.advance(Math.max(0, position - furthest) / upload.size * share);
      furthest = Math.max(furthest, position);
    }));
  }
  return { ...upload, stream };
}

/** A local file as it is. `check` is given its bytes on their way, and fails with a `DataError`. */
export function parcelOf(
  name: string,
  path: string,
  contentType: string,
  check: (bytes: ByteStream) => Promise<unknown>,
): Parcel {
  const size = statIfAny(path)?.size ?? 0;
  const explained = (bytes: ByteStream): Promise<unknown> =>
    check(bytes).catch((cause: unknown) => {
      if (!(cause instanceof DataError)) throw cause;
      const next = "Restore it, then run the command again.";
      throw new ContaError(
        `${quote(path)} is damaged, and was not sent: ${cause.message}. ${next}`,
      );
    });
  return {
    name,
    size,
    open() {
      const file = OpenFile.open(path);
      return Promise.resolve({
        size: file.stats.size,
        contentType,
        cacheControl: IMMUTABLE,
        stream: () => file.stream().pipeThrough(checkedBy(explained)),
        [Symbol.dispose]: () => file[Symbol.dispose](),
      });
    },
    isRight(found = size) {
      if (found === size) return true;
      throw new ContaError(
        `${printable(name)} has ${found} bytes in the store, but ${size} here, and is never ` +
          `replaced. Remove the damaged one of the two, then run the command again.`,
      );
    },
  };
}
