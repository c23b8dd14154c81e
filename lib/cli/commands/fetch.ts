import { mapAll } from "../../base/concurrency.ts";
import { UsageError } from "../../base/errors.ts";
import { counted, printable } from "../../base/text.ts";
import { Client } from "../../client/client.ts";
import type { Content } from "../../disk/open_file.ts";
import { type FetchOptions, fetchUrl, planFetch } from "../../formats/urls/fetch.ts";
import type { Invocation } from "../invocation.ts";
import { parseAge, parseTime } from "../quantities.ts";
import { printLines, writeOut } from "../stdout.ts";

export async function fetch(call: Invocation): Promise<void> {
  const { operands: urls, flag, value } = call;
  const client = new Client(call.config(), call.reporter);
  if (flag("forget")) return await forgetEntries(call, client);
  const [output, ttl] = [value("output"), value("ttl")];
  const problem = urls.length === 0
    ? "fetch needs a URL"
    : flag("before")
    ? "--before goes with --forget"
    : urls.length > 1 && ["output", "sha256", "mirror"].some(flag)
    ? "-o, --sha256 and --mirror are about one file: give one URL"
    : output === "-" && flag("json") && '"-o -" and --json would both write to stdout: give one';
  if (problem) throw new UsageError(`${problem}\nSee "conta fetch --help".`);
  const options: FetchOptions = {
    sha256: value("sha256"),
    immutable: flag("immutable"),
    ttlMs: ttl === undefined ? undefined : parseAge(ttl, "--ttl"),
    mirrors: call.values("mirror"),
    loader: value("loader"),
  };

  const job = output === undefined ? undefined : await planFetch(client, urls[0], options);
  if (output !== undefined && job?.address.isSecret && !job.offline) {
    const { downloadUncached } = await import("../../formats/urls/download_entry.ts");
    using content = await downloadUncached(job);
    await deliver(client, content, output);
    const { sha256, size } = content.digests;
    if (flag("json")) {
      printRecords([{ path: output, outcome: "downloaded", sha256, bytes: size, manifest: null }]);
    }
    return;
  }
  const distinct = [...new Set(urls)];
  const byUrl = new Map(
    await mapAll(distinct, client.config.jobs, async (url) => {
      const { content, manifest, outcome } = await fetchUrl(client, url, options);
      using _content = content;
      if (output !== undefined) await deliver(client, content, output);
      return [url, {
        path: content.file.path,
        outcome,
        sha256: manifest.sha256_content,
        bytes: manifest.bytes,
        manifest,
      }] as const;
    }),
  );
  const results = urls.flatMap((url) => byUrl.get(url) ?? []);
  if (flag("json")) printRecords(results);
  else if (output === undefined) printLines(results.map(({ path }) => path));
}

/** One JSON object a line, so that the form is the same for one URL as for many. */
function printRecords(records: readonly object[]): void {
  printLines(records.map((record) => printable(JSON.stringify(record))));
}

async function deliver(client: Client, content: Content, output: string): Promise<void> {
  if (output === "-") {
    return await (await import("../../client/content.ts")).pour(content, writeOut);
  }
  const { OutputFiles } = await import("../../client/output_file.ts");
  await new OutputFiles(client).update(content, output);
}

async function forgetEntries(
  { operands: urls, flag, value, reporter }: Invocation,
  client: Client,
): Promise<void> {
  const [loader, before] = [value("loader"), value("before")];
  const stray = ["sha256", "immutable", "ttl", "mirror", "output", "json"].find(flag);
  if (stray) throw new UsageError(`--${stray} does not go with --forget`);
  if (urls.length === 0 && loader === undefined && before === undefined) {
    throw new UsageError("--forget needs URLs, --loader or --before");
  }
  const { forget } = await import("../../formats/urls/forget.ts");
  const beforeMs = before === undefined ? undefined : parseTime(before, "--before");
  reporter.note(
    `forgot ${counted(await forget(client, { urls, loader, beforeMs }), "entry", "entries")}`,
  );
}
