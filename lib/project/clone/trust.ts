// Which of the stores in conta.toml a clone may write to, and send a token to. Any commit can edit that file.
import { isAbsolute, join } from "node:path";
import { fileURLToPath } from "node:url";
import { relativeName, withoutLinks } from "../../disk/paths.ts";
import { isUrl, urlBelow } from "../../net/location.ts";
import type { Trust } from "../../net/s3/access.ts";
import { escapeProblem } from "../../worktree/names.ts";
import type { ProjectStore } from "../pins/settings.ts";
import type { Consent } from "./record.ts";

export function trustIn({ firstUsed, trusted }: Consent, store: ProjectStore, top: string): Trust {
  const key = storeKey(store, top);
  if (trusted.has(key)) return "full";
  return firstUsed.has(key) ? "first use" : "none";
}

/** All that decides where a write to the store ends up. `top` is that of the working tree. */
export function storeKey(store: ProjectStore, top: string): string {
  const { url, endpoint = "", region = "", profile = "" } = store;
  if (url.protocol === "file:") return folderKey(store, store.top ?? top);
  return JSON.stringify([urlBelow(url, "").href, endpoint, region, profile]);
}

function folderKey({ url, location }: ProjectStore, top: string): string {
  const objects = join(fileURLToPath(url), "o");
  const fromTop = relativeName(top, objects);
  // A relative one is the same store after the clone has moved.
  const written = isUrl(location) || isAbsolute(location) ? objects : fromTop;
  if (escapeProblem(fromTop) || isAbsolute(fromTop)) return JSON.stringify([written]);
  // In the working tree, a commit can put a link on the way to it.
  return JSON.stringify([written, relativeName(top, withoutLinks(objects) ?? top)]);
}
