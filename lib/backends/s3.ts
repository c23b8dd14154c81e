import { Slots } from "../base/concurrency.ts";
import { statusFailure } from "../net/diagnosis.ts";
import type { Span } from "../net/headers.ts";
import { urlBelow } from "../net/location.ts";
import type { Network } from "../net/network.ts";
import { isPresent, probe } from "../net/probe.ts";
import { type Reply, SourceError } from "../net/transport.ts";
import {
  conditionOn,
  isNotFound,
  labelHeaders,
  persist,
  readRemote,
  removeRemote,
  statOf,
} from "./remote.ts";
import { listedStats, listFolder } from "./s3_listing.ts";
import { PART_BYTES, uploadInParts } from "./s3_multipart.ts";
import { writeToS3 } from "./s3_request.ts";
import {
  type Backend,
  bytesOf,
  type Reader,
  type Seen,
  type SmallFile,
  type Stat,
  type Stats,
  type Upload,
} from "./backend.ts";

/** This keeps an upload within its memory limit. */
const PARTS_IN_MEMORY = 3;
/** Below this, a body needs no slot: even one for each connection is little. */
const SMALL_BYTES = 1024 * 1024;
const RESTARTS = 3;
/** Metadata, which every S3 server gives back, as not all do a checksum. */
const DIGEST_HEADER = "x-amz-meta-conta-sha256";

/** A bucket on AWS, or on a store that speaks its protocol. */
export class S3Backend implements Backend {
  readonly #memory = new Slots(PARTS_IN_MEMORY);

  constructor(readonly url: URL, private readonly network: Network) {}

  async stat(name: string): Promise<Stat | undefined> {
    const url = urlBelow(this.url, name);
    const reply = await persist(this.network, url, (channel) => probe(channel.retrying(), url));
    if (isPresent(reply)) {
      return { ...statOf(reply), sha256: reply.headers.get(DIGEST_HEADER) ?? undefined };
    }
    if (!isNotFound(reply) && !hidesAbsence(reply)) throw statusFailure(url, reply);
  }

  statMany(names: readonly string[]): Promise<Stats> {
    return listedStats(this.network, this.url, names);
  }

  list(folder: string, isSample = false): Promise<Map<string, number> | undefined> {
    return listFolder(this.network, this.url, folder, isSample);
  }

  remove(name: string): Promise<void> {
    return removeRemote(this.network, urlBelow(this.url, name));
  }

  async read<T>(name: string, consume: Reader<T>, span?: Span): Promise<T | undefined> {
    try {
      return await readRemote(this.network, this, name, consume, span);
    } catch (error) {
      const isDenied = error instanceof SourceError && error.status === 403;
      if (!isDenied || await this.stat(name)) throw error;
    }
  }

  async create(name: string, upload: Upload, isDamaged = false): Promise<boolean> {
    try {
      return await this.#create(name, upload, isDamaged ? {} : conditionOn(undefined));
    } catch (error) {
      // A server that refuses a taken name may hang up before its 412 has been read.
      const wasReset = error instanceof SourceError && error.status === undefined &&
        error.kind === "transient";
      if (wasReset && await this.stat(name)) return false;
      throw error;
    }
  }

  async #create(name: string, upload: Upload, condition: Record<string, string>): Promise<boolean> {
    const url = urlBelow(this.url, name);
    if (upload.bytes || upload.size <= PART_BYTES) {
      using _slot = upload.size > SMALL_BYTES ? await this.#memory.take() : undefined;
      const headers = {
        ...labelHeaders(upload),
        ...condition,
        ...(upload.sha256 && { [DIGEST_HEADER]: upload.sha256 }),
      };
      const write = { url, method: "PUT", headers, sha256: upload.sha256, expected: [412] };
      const { status } = await writeToS3(this.network, { ...write, body: await bytesOf(upload) });
      return status !== 412;
    }
    for (let tries = 0; tries < RESTARTS; tries++) {
      const outcome = await uploadInParts(this.network, url, upload, this.#memory, condition);
      if (outcome !== "conflict") return outcome === "created";
      if (await this.stat(name)) return false;
    }
    throw new SourceError(url, "permanent", "the upload met a conflict each time it was completed");
  }

  async replace(name: string, file: SmallFile, seen: Seen | undefined): Promise<boolean> {
    // A file that has gone since it was seen gives 404.
    const refusals = seen ? [404, 412] : [412];
    const { status } = await writeToS3(this.network, {
      url: urlBelow(this.url, name),
      method: "PUT",
      headers: { ...labelHeaders(file), ...conditionOn(seen) },
      body: file.bytes,
      expected: refusals,
    });
    return !refusals.includes(status);
  }
}

/**
 * Valid keys that may not list the bucket are denied a file that is not there. If it is there after
 * all, the condition on the write protects it.
 */
function hidesAbsence({ status, realm, complaint = "AccessDenied" }: Reply): boolean {
  return status === 403 && realm !== undefined && complaint.startsWith("AccessDenied");
}
