// A store's relative folder starts from the main working tree, so that all worktrees mean one store.
import { isAbsolute, join } from "node:path";
import { fileURLToPath } from "node:url";
import { ContaError, ignoring } from "../../base/errors.ts";
import { relativeName } from "../../disk/paths.ts";
import { isUrl, parseLocation } from "../../net/location.ts";
import { escapeProblem } from "../../worktree/names.ts";
import { gitIfAny } from "../git/run.ts";
import type { ProjectStore } from "../pins/settings.ts";
import type { Places } from "./places.ts";

export function mainRoot({ mainTop, prefix }: Places): string {
  return join(mainTop, prefix);
}

export function asFromMainWorktree(store: ProjectStore, places: Places): ProjectStore {
  const { location, url } = store;
  if (places.mainTop === places.top || isUrl(location) || isAbsolute(location)) return store;
  // One that git tracks comes with each worktree.
  const name = relativeName(places.top, fileURLToPath(url));
  const isTracked = !escapeProblem(name) &&
    ignoring(ContaError, () => gitIfAny(places.top, "ls-files", "--", `:(literal)${name}`));
  if (isTracked) return store;
  return {
    ...store,
    url: parseLocation(location, "the location", mainRoot(places)),
    top: places.mainTop,
  };
}
