// One write to S3, with the checksum that the server holds the body to.
import { createHash } from "node:crypto";
import { errorIn } from "../net/complaints.ts";
import { statusFailure } from "../net/diagnosis.ts";
import type { Network } from "../net/network.ts";
import { type Request, SourceError, type Transport } from "../net/transport.ts";
import { collect, slicesOf } from "../streams/bytes.ts";
import { isSuccess, persist } from "./remote.ts";

/** Errors that pass, though their status does not say so. A wrong digest means damage in transit. */
const PASSING =
  /^(InternalError|SlowDown|ServiceUnavailable|RequestTimeout|IncompleteBody|BadDigest|XAmzContent)/;
const ANSWER_LIMIT = 1024 * 1024;
const STREAMED_FROM_BYTES = 256 * 1024;

export interface S3Write extends Request {
  body?: Uint8Array<ArrayBuffer>;
  /** Of the body, if it is known. */
  sha256?: string;
  /** Statuses that the caller deals with. */
  expected?: readonly number[];
}

export interface Answer {
  status: number;
  headers: Headers;
  text: string;
  /** Of the body that was sent, in base64. */
  checksum: string;
}

export async function writeToS3(network: Network, write: S3Write): Promise<Answer> {
  const { url, method, body = new Uint8Array(), expected = [] } = write;
  // Not by `crypto.subtle`, which would first copy each part.
  const digest = write.sha256
    ? Uint8Array.fromHex(write.sha256)
    : createHash("sha256").update(body).digest();
  const checksum = digest.toBase64();
  const headers = {
    ...write.headers,
    "x-amz-content-sha256": digest.toHex(),
    ...(method === "PUT" && {
      "x-amz-checksum-sha256": checksum,
      // Some servers, SeaweedFS among them, check only this one.
      "content-md5": createHash("md5").update(body).digest("base64"),
    }),
  };
  let text = "";

  // The answer is read inside the retry, because S3 can put an error in a 200.
  const attempt: Transport = async (request) => {
    using reply = await network.transport(request);
    text = isSuccess(reply) ? (await collect(reply.body, ANSWER_LIMIT)).toString() : "";
    const complaint = reply.complaint ?? errorIn(text);
    const isConflict = reply.status === 409 && !expected.includes(409);
    if (isConflict || (reply.status < 500 && PASSING.test(complaint ?? ""))) {
      throw new SourceError(url, "transient", complaint ?? "a conflict with another write", reply);
    }
    if (isSuccess(reply) && complaint) throw new SourceError(url, "permanent", complaint, reply);
    return { ...reply, body: ReadableStream.from<Uint8Array>([]) };
  };
  const request = {
    ...write,
    headers,
    // `fetch` would copy the whole, and leave that copy to the collector.
    body: body.length > STREAMED_FROM_BYTES
      ? { size: body.length, stream: () => slicesOf(body) }
      : write.body,
  };
  const reply = await persist(network, url, (channel) => channel.retrying(attempt)(request));
  if (!isSuccess(reply) && !expected.includes(reply.status)) throw statusFailure(url, reply);
  return { status: reply.status, headers: reply.headers, text, checksum };
}

/** Not by `searchParams`, whose "+" for a space S3 would sign differently. */
export function withQuery(url: URL, query: Record<string, string>): URL {
  const result = new URL(url);
  const pairs = Object.entries(query).map(([name, value]) =>
    `${name}=${encodeURIComponent(value)}`
  );
  result.search = [url.search.slice(1), ...pairs].filter(Boolean).join("&");
  return result;
}
