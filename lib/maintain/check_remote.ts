import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { mapAll } from "../base/concurrency.ts";
import type { Findings } from "../base/findings.ts";
import { printable } from "../base/text.ts";
import { fillTemplate, INDEX_LOCATION } from "../formats/index/published.ts";
import { statusFailure } from "../net/diagnosis.ts";
import { contentEncoding, totalOf } from "../net/headers.ts";
import { hostOf, showUrl } from "../net/location.ts";
import type { Network } from "../net/network.ts";
import { isPresent, probe } from "../net/probe.ts";
import { SourcesFailedError, trySources } from "../net/sources.ts";
import { SourceError, type Transport } from "../net/transport.ts";
import { type Repository, shardPath } from "./repository.ts";

interface Advertised {
  where: string;
  url: URL;
  size: number;
}

/** Asks each host for every copy that the index advertises. Resolves to how many there are. */
export async function checkRemote(
  repository: Repository,
  network: Network,
  jobs: number,
  findings: Findings,
): Promise<number> {
  const copies = advertisedCopies(repository, findings);
  const silentHosts = new Map<string, SourceError>();
  await mapAll(copies, jobs, async (copy) => {
    const complain = (line: string): void => void findings.problems.add(`${copy.where}: ${line}`);
    // A timeout for each of thousands of copies would take hours.
    const silence = silentHosts.get(hostOf(copy.url));
    if (silence) return complain(`${showUrl(copy.url)}: not asked: ${silence.reason}`);
    try {
      await trySources(network, [copy], (_copy, channel) => confirm(channel.retrying(), copy));
    } catch (error) {
      if (!(error instanceof SourcesFailedError)) throw error;
      const last = error.attempts[error.attempts.length - 1];
      if (last.kind === "silent" || last.kind === "unreachable") {
        silentHosts.set(hostOf(copy.url), last);
      }
      complain(last.message);
    }
  });
  return copies.length;
}

function advertisedCopies({ versions, shards }: Repository, findings: Findings): Advertised[] {
  const copies = new Map<string, Advertised>();
  const rows = versions.flatMap(({ table, folder }) =>
    Array.from(table, ([id, row]) => ({ id, row, folder }))
  );
  for (const { id, row, folder } of rows) {
    for (const record of shards.get(id)?.values() ?? []) {
      const where = `${printable(shardPath(id))}: entry ${record.sha1}`;
      for (const [format, size] of record.size) {
        const url = fillTemplate(
          String(row.get("url")),
          record,
          pathToFileURL(join(folder, INDEX_LOCATION)),
        );
        if (!url) {
          findings.problems.add(
            `${where}: its shard's "url" is not an http(s), s3 or file template`,
          );
          continue;
        }
        if (format !== "raw") url.pathname += `.${format}`;
        copies.set(`${url} ${size}`, { where, url, size: Number(size) });
      }
    }
  }
  return [...copies.values()];
}

async function confirm(transport: Transport, { url, size }: Advertised): Promise<void> {
  const reply = await probe(transport, url);
  if (!isPresent(reply)) throw statusFailure(url, reply);
  const wrong = (problem: string): SourceError => new SourceError(url, "permanent", problem, reply);
  const [encoding, found] = [contentEncoding(reply), totalOf(reply)];
  if (encoding) {
    throw wrong(`is served with Content-Encoding: ${encoding}; upload it without that header`);
  }
  if (found === undefined) throw wrong("the host does not tell its size");
  if (found !== size) throw wrong(`has ${found} bytes on the host, but ${size} in the index`);
}
