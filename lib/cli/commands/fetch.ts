import { mapAll } from "../../base/concurrency.ts";
import { UsageError } from "../../base/errors.ts";
import { counted, printable } from "../../base/text.ts";
import type { Client } from "../../client/client.ts";
import type { Content } from "../../disk/content.ts";
import { fetchToCopy, fetchUrl } from "../../formats/urls/fetch.ts";
import { type FetchOptions, planFetch } from "../../formats/urls/job.ts";
import { rootFor, UrlStore } from "../../formats/urls/store.ts";
import type { Invocation } from "../command.ts";
import { namesAFile, refuseFolder, writeStream } from "../output.ts";
import { parseAge, parseTime } from "../quantities.ts";
import { printLines } from "../stdout.ts";

export async function fetch(call: Invocation): Promise<void> {
  const { operands: urls, flag, value } = call;
  if (flag("forget")) return await forgetEntries(call);
  checkUsage(call);
  const [config, services] = [call.config(), call.services()];
  const [output, ttl] = [value("output"), value("ttl")];
  const options: FetchOptions = {
    sha256: value("sha256"),
    immutable: flag("immutable"),
    ttlMs: ttl === undefined ? undefined : parseAge(ttl, "--ttl"),
    mirrors: call.values("mirror"),
    loader: value("loader"),
    keepQuery: flag("keep-query"),
    allowHtml: flag("allow-html"),
  };

  const byUrl = new Map<string, { path: string }>();
  await mapAll([...new Set(urls)], config.jobs, async (url) => {
    const job = await planFetch(config, services, url, options);
    const { content, manifest, outcome } = await (output === undefined ? fetchUrl : fetchToCopy)(
      job,
    );
    using _content = content;
    if (output !== undefined) await deliver(content, output, call.client());
    const { sha256, size: bytes } = content.digests;
    const path = manifest ? content.file.path : output ?? "";
    const record = { path, outcome, sha256, bytes, manifest };
    byUrl.set(url, record);
  });
  const results = urls.flatMap((url) => byUrl.get(url) ?? []);
  if (flag("json")) printRecords(results);
  else if (output === undefined) printLines(results.map(({ path }) => path));
}

function checkUsage({ operands: urls, flag, value }: Invocation): void {
  const wrong = (problem: string): UsageError =>
    new UsageError(`${problem}\nSee "conta fetch --help".`);
  if (urls.length === 0) throw wrong("fetch needs a URL");
  if (flag("before")) throw wrong("--before goes with --forget");
  if (urls.length > 1 && ["output", "sha256", "mirror"].some(flag)) {
    throw wrong("-o, --sha256 and --mirror are about one file: give one URL");
  }
  if (value("output") === "-" && flag("json")) {
    throw wrong('"-o -" and --json would both write to stdout: give one');
  }
}

/** One JSON object a line, so that the form is the same for one URL as for many. */
function printRecords(records: readonly object[]): void {
  printLines(records.map((record) => printable(JSON.stringify(record))));
}

async function deliver(content: Content, output: string, client: Client): Promise<void> {
  if (!namesAFile(output)) return await writeStream(content.stream(), output);
  refuseFolder(output);
  await (await client.outputs({ force: "files" })).putContent(content, output);
}

async function forgetEntries(
  { operands: urls, flag, value, config, services, reporter }: Invocation,
): Promise<void> {
  const [loader, before] = [value("loader"), value("before")];
  const stray = ["sha256", "immutable", "ttl", "mirror", "output", "json"].find(flag);
  if (stray) throw new UsageError(`--${stray} does not go with --forget`);
  if (urls.length === 0 && loader === undefined && before === undefined) {
    throw new UsageError("--forget needs URLs, --loader or --before");
  }
  const { forget } = await import("../../formats/urls/forget.ts");
  const beforeMs = before === undefined ? undefined : parseTime(before, "--before");
  const store = new UrlStore(rootFor(config(), services().cache));
  const count = await forget(store, { urls, loader, beforeMs }, reporter);
  reporter.note(`forgot ${counted(count, "entry", "entries")}`);
}
