// A location to write to. Anything but a URL is a folder, so a slip would make one in the working directory.
import { resolve } from "node:path";
import { UsageError } from "../base/errors.ts";
import { printable, quote } from "../base/text.ts";
import { statIfAny } from "../disk/open_file.ts";
import { isWindows } from "../platform/mod.ts";
import { isUrl, parseLocation } from "./location.ts";

const OTHER_MEANINGS: readonly [RegExp, string][] = [
  [/^[\s"'“‘<]|\s$/, "remove the quotes or spaces around it"],
  [/^(s3|https?|file)(:|;?\/\/)/i, 'write a URL with "://", as in s3://bucket/prefix'],
  [/^(~|\$[{(A-Za-z_]|%\w+%)/, "nothing is expanded here, so write the whole path"],
  [
    /^([a-z]:[\\/]|\\\\)/i,
    "that is a path of Windows, so give the folder where it is mounted here",
  ],
  [
    /^(localhost|[\w-]+(\.[\w-]+)+):\d+(\/|$)|^(localhost|[\w.-]+\.[a-z]{2,})\/|^([\w-]+\.){2,}[a-z]{2,}$|^\d+(\.\d+){3}(\/|$)/i,
    'if that is a server, put "https://" before it',
  ],
  [
    /^[^/\\]*:/,
    "conta knows neither SSH nor rclone's remotes, so give a mounted folder, or an s3:// or https:// URL",
  ],
];

/** What else `text` may be meant as, and how to write that. Undefined for a URL or a plain path. */
export function otherMeaningOf(text: string, onWindows = isWindows): string | undefined {
  if (isUrl(text) || (onWindows && /^([a-z]:|\\)/i.test(text))) return undefined;
  return OTHER_MEANINGS.find(([pattern]) => pattern.test(text))?.[1];
}

/** A folder that exists is taken as meant. A relative path starts from `folder`. */
export function refuseMistakenFolder(text: string, folder = "."): void {
  const meaning = otherMeaningOf(text);
  if (!meaning || statIfAny(resolve(folder, text))?.isDirectory()) return;
  // The text may hold a password.
  const shown = text.replace(/[^/@]*:[^/@]*@/, "…@").replace(/\?.*/s, "?…");
  throw new UsageError(
    `${quote(shown)} would be a new folder here: ${meaning}. For a folder of that name, write ./${
      printable(shown)
    }`,
  );
}

export function parseDestination(text: string, setting: string): URL {
  refuseMistakenFolder(text);
  return parseLocation(text, setting);
}
