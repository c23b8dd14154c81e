// Stages a download for the URL cache, and judges what came.
import { formatSize, withoutLogin } from "../../base/text.ts";
import { leavingRoom } from "../../disk/room.ts";
import type { StagedFile } from "../../disk/staging.ts";
import { ExplainedError, startsLikeHtml } from "../../net/diagnosis.ts";
import { contentEncoding, contentLength } from "../../net/headers.ts";
import type { Reply } from "../../net/transport.ts";
import type { ByteStream } from "../../streams/bytes.ts";
import type { Digests } from "../../streams/digests.ts";
import { hashStream } from "../../streams/tee.ts";
import type { Job } from "./job.ts";

export class ChecksumError extends ExplainedError {}

export async function stageDownload(
  { options, address, reporter }: Job,
  body: ByteStream,
  reply: Reply,
  source: URL,
  staged: StagedFile,
): Promise<Digests> {
  const size = contentEncoding(reply) ? undefined : contentLength(reply);
  const bounded = body.pipeThrough(
    leavingRoom(staged.destination, address.slice ? undefined : size),
  );
  const digests = await hashStream(bounded, { expected: size }, staged.writable);
  const isPage = isWebPage(staged.read(0, 1024), reply);
  if (options.sha256 !== undefined && digests.sha256 !== options.sha256) {
    const what = isPage ? " (what came is an HTML page)" : "";
    throw new ChecksumError(
      `SHA-256 mismatch: got ${digests.sha256}, not ${options.sha256}${what}`,
    );
  }
  const acceptsPage = options.sha256 !== undefined || options.allowHtml ||
    asksForPage(address.url, reply.url);
  if (isPage && !acceptsPage && withoutLogin(source.href) !== reply.url.href) {
    throw new ExplainedError(
      `redirected to an HTML page on ${reply.url.host}, which may be a login. ` +
        `If the page is what you want, give --allow-html or --sha256`,
    );
  }
  reporter.note(`fetched ${address.shown} (${formatSize(digests.size)})`);
  return digests;
}

/** Some hosts label everything as HTML, so the label counts only for what starts with a tag. */
function isWebPage(start: Buffer, { headers }: Reply): boolean {
  const isLabelled = /html/i.test(headers.get("content-type") ?? "");
  return startsLikeHtml(start) || (isLabelled && start.toString().trimStart().startsWith("<"));
}

function asksForPage({ pathname }: URL, final: URL): boolean {
  return /(\/|\.[sx]?html?)$/i.test(pathname) || final.pathname === `${pathname}/`;
}
