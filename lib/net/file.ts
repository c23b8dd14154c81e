import { fileURLToPath } from "node:url";
import { causeOf, codeOf } from "../base/errors.ts";
import { OpenFile } from "../disk/open_file.ts";
import { type Reply, type Request, SourceError } from "./transport.ts";

/** Serves a `file:` URL as a static host would, so that no caller has to tell them apart. */
export function readFileUrl({ url, headers }: Request): Reply {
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
  const range = /^bytes=(\d+)-(\d*)$/.exec(headers?.range ?? "");
  const start = range ? Number(range[1]) : 0;
  const end = range?.[2] ? Math.min(size, Number(range[2]) + 1) : size;
  const chunks = file.chunks(start, end);
  return {
    status: !range ? 200 : start < size ? 206 : 416,
    headers: new Headers({
      "content-length": String(Math.max(0, end - start)),
      ...(range && { "content-range": `bytes ${start}-${end - 1}/${size}` }),
    }),
    url,
    async read() {
      try {
        const next = await chunks.next();
        if (!next.done) return next.value;
        file.assertUnchanged();
      } catch (error) {
        throw failure(error);
      }
    },
    [Symbol.dispose]: () => file[Symbol.dispose](),
  };
}
