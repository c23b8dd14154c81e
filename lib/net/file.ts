import { fileURLToPath } from "node:url";
import { causeOf, codeOf } from "../base/errors.ts";
import { OpenFile } from "../disk/open_file.ts";
import { streamOf } from "../streams/bytes.ts";
import { requestedSpan } from "./headers.ts";
import { type Reply, type Request, SourceError } from "./transport.ts";

/** Serves a `file:` URL as a static host would, so that no caller has to tell them apart. */
export function readFileUrl(request: Request): Reply {
  const { url } = request;
  const failure = (error: unknown): SourceError => {
    const cause = error instanceof Error && error.cause || error;
    const status = codeOf(cause) === "ENOENT" ? 404 : undefined;
    return new SourceError(url, "permanent", causeOf(cause), { status });
  };
  let file: OpenFile;
  try {
    file = OpenFile.open(fileURLToPath(url));
  } catch (error) {
    throw failure(error);
  }
  const { size } = file.stats;
  const range = requestedSpan(request);
  const [start, end] = [range?.start ?? 0, Math.min(size, range?.end ?? size)];
  const reader = file.stream({ start, end }).getReader();
  const body = streamOf(() => reader.read().catch((error) => Promise.reject(failure(error))));
  const rangeStatus = start < size ? 206 : 416;
  return {
    status: range ? rangeStatus : 200,
    headers: new Headers({
      "content-length": String(Math.max(0, end - start)),
      ...(range && { "content-range": `bytes ${start}-${end - 1}/${size}` }),
    }),
    url,
    body,
    [Symbol.dispose]: () => file[Symbol.dispose](),
  };
}
