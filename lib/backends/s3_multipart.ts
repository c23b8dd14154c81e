// A large file goes to S3 as parts, which are read in order and sent in parallel.
import type { Slots } from "../base/concurrency.ts";
import { DataError } from "../base/errors.ts";
import { delaySignals } from "../disk/cleanup.ts";
import { xmlField } from "../net/complaints.ts";
import type { Network } from "../net/network.ts";
import { SourceError } from "../net/transport.ts";
import { ByteReader } from "../streams/byte_reader.ts";
import { free } from "../streams/bytes.ts";
import { labelHeaders } from "./remote.ts";
import { withQuery, writeToS3 } from "./s3_request.ts";
import type { Upload } from "./backend.ts";

export const PART_BYTES = 8 * 1024 * 1024;
const MOST_PARTS = 10_000;

/** "conflict" is a race with another writer, after which S3 wants the whole upload again. */
export type Outcome = "created" | "taken" | "conflict";

/** `memory` has a slot for each part that may be held at once, by all uploads together. */
export async function uploadInParts(
  network: Network,
  url: URL,
  upload: Upload,
  memory: Slots,
  condition: Record<string, string>,
): Promise<Outcome> {
  using signals = delaySignals();
  signals.interrupted.throwIfAborted();
  const { text } = await writeToS3(network, {
    url: withQuery(url, { uploads: "" }),
    method: "POST",
    headers: { ...labelHeaders(upload), "x-amz-checksum-algorithm": "SHA256" },
  });
  const uploadId = xmlField(text, "UploadId");
  if (!uploadId) throw new SourceError(url, "permanent", "the host gave no id for the upload");

  const session = withQuery(url, { uploadId });
  let outcome: Outcome | undefined;
  try {
    const parts = await sendParts(network, session, upload, memory, signals.interrupted);
    const { status } = await writeToS3(network, {
      url: session,
      method: "POST",
      headers: { "content-type": "application/xml", ...condition },
      body: Buffer.from(`<CompleteMultipartUpload>${parts.join("")}</CompleteMultipartUpload>`),
      isSlow: true,
      // A 404 may follow a completion whose answer was lost.
      expected: [404, 409, 412],
    });
    if (status === 412) return outcome = "taken";
    return outcome = status < 300 ? "created" : "conflict";
  } finally {
    if (outcome !== "created") await abort(network, session);
  }
}

/** Resolves to the XML that names each part, once the whole stream has passed its check. */
async function sendParts(
  network: Network,
  session: URL,
  upload: Upload,
  memory: Slots,
  interrupted: AbortSignal,
): Promise<string[]> {
  // All but the last are of one size, as R2 requires.
  const partBytes = Math.max(PART_BYTES, Math.ceil(upload.size / MOST_PARTS));
  const failure = new AbortController();
  const signal = AbortSignal.any([interrupted, failure.signal]);
  const sending: Promise<string | void>[] = [];

  async function send(
    number: number,
    body: Buffer<ArrayBuffer>,
    slot: Disposable,
  ): Promise<string> {
    using _slot = slot;
    const url = withQuery(session, { partNumber: String(number) });
    const { headers, checksum } = await writeToS3(network, { url, method: "PUT", body, signal });
    free(body);
    const etag = (headers.get("etag") ?? "").replaceAll("&", "&amp;").replaceAll("<", "&lt;");
    return `<Part><PartNumber>${number}</PartNumber><ETag>${etag}</ETag>` +
      `<ChecksumSHA256>${checksum}</ChecksumSHA256></Part>`;
  }

  try {
    using reader = new ByteReader(upload.stream(), "the file is shorter than it was");
    for (let start = 0; start < upload.size && !signal.aborted; start += partBytes) {
      using scope = new DisposableStack();
      scope.use(await memory.take());
      const body = await reader.exactly(Math.min(partBytes, upload.size - start));
      sending.push(
        send(sending.length + 1, body, scope.move()).catch((error) => failure.abort(error)),
      );
    }
    if (!signal.aborted && !await reader.atEnd()) throw new DataError("the file has grown");
  } catch (error) {
    failure.abort(error);
  }
  // Even after a failure, since a part that is still on its way could outlive the abort.
  const parts = await Promise.all(sending);
  signal.throwIfAborted();
  return parts.filter((part) => part !== undefined);
}

/** Parts that are left behind are invisible, and are paid for. */
async function abort(network: Network, url: URL): Promise<void> {
  try {
    await writeToS3(network, { url, method: "DELETE", expected: [404] });
  } catch (error) {
    if (!(error instanceof SourceError)) throw error;
    network.reporter.warn(`the parts of an upload may be left on the host: ${error.message}`);
  }
}
