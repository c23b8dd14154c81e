import { ContaError, UsageError } from "../base/errors.ts";
import { quote, withoutQueryValues } from "../base/text.ts";
import { downloadOnce } from "../client/download_once.ts";
import { statIfAny } from "../disk/open_file.ts";
import type { FetchOptions } from "../formats/urls/job.ts";
import { type ByteStream, collect } from "../streams/bytes.ts";
import { WouldLoseWorkError } from "../worktree/errors.ts";
import type { Connection } from "./connect.ts";
import type { Edit } from "./edit.ts";
import { LIST_FILE } from "./find.ts";
import { trackedFiles } from "./git/run.ts";
import { refuseNested } from "./files/nested.ts";
import { projectOutputs } from "./files/outputs.ts";
import { isPinUrl } from "./pins/document.ts";

/** `conta add URL -o PATH`: downloads a third party's file, and pins it with its source. */
export async function addUrl(
  edit: Edit,
  connection: Connection,
  url: string,
  path: string,
  options: FetchOptions,
): Promise<string> {
  const { project, list, services } = edit;
  requirePublicUrl(url, options.keepQuery);
  const name = project.nameOf(path);
  if (name === "" || path.endsWith("/") || statIfAny(path)?.isDirectory()) {
    throw new ContaError(`${quote(path)} is a folder: give the name of the file to write`);
  }
  refuseNested(project, [name]);
  if (trackedFiles(project.root).has(name)) {
    throw new ContaError(`git tracks ${quote(path)}: name another path`);
  }

  using content = await downloadOnce(connection.settings, services, url, options);
  const { sha256: hash, size } = content.digests;
  const stream = (): ByteStream => content.stream();
  await edit.keep([{
    kind: "file",
    size,
    hash,
    stream,
    bytes: () => collect(stream()),
    earlier: list.pins.get(name)?.reference.hex,
  }]);
  const reference = { kind: "sha256", hex: hash } as const;
  list.set(name, reference, url);
  if (list.nested().length === 0) {
    const outputs = await projectOutputs(edit, connection, false);
    await outputs.put(reference, project.path(name), path).catch((error: unknown) => {
      if (!(error instanceof WouldLoseWorkError)) throw error;
      throw new ContaError(
        `${quote(path)} holds other content, which could not be had again: move it away`,
      );
    });
  }
  edit.markOwn(hash);
  edit.pin(name, hash, "file", url);
  await edit.save();
  return name;
}

/** The list is committed, so a URL in it must hold no secret. */
export function requirePublicUrl(text: string, keepQuery = false): void {
  const url = isPinUrl(text) ? URL.parse(text) : undefined;
  if (!url) throw new UsageError(`${quote(text)} is not an http, https or s3 URL without spaces`);
  if (url.username || url.password) {
    throw new UsageError(
      `the URL has a login, which ${LIST_FILE} would publish: put it in CONTA_AUTH_TOKENS`,
    );
  }
  if (!keepQuery && withoutQueryValues(text) !== text) {
    throw new UsageError(
      `${
        quote(text)
      } has a query, which ${LIST_FILE} would publish: give --keep-query if it holds no secret`,
    );
  }
}
