// What a push says and does about the pins that it could not send.
import { ContaError, NotListedError } from "../../base/errors.ts";
import type { Reporter } from "../../base/reporter.ts";
import { counted, firstFew, indented, printable } from "../../base/text.ts";
import { NoGoodCopyError } from "../../client/miss.ts";
import { noteHashes, readConsent } from "../clone/record.ts";
import { PinFailures } from "../failures.ts";
import { LIST_FILE } from "../find.ts";
import { gitIfAny, isInGit, ownFileIn } from "../git/run.ts";
import type { Project } from "../project.ts";
import type { PinsByHash } from "./plan.ts";

/** Each takes a walk through the history. */
const VERSIONS_TRACED = 10;

export class NotAddedHereError extends ContaError {
  constructor() {
    super(
      "has no good copy in the store, and was not added in this clone, so it was not sent. " +
        'Ask whoever pinned it to push. If it belongs in that store, "conta push" with its path sends its present version, and "conta push --all" any other.',
    );
  }
}

export interface Unsent {
  /** The list that is being pushed pins it, and not only an earlier one. */
  isPresent: boolean;
  hasUrl: boolean;
  /** Trying again would not help. */
  isLost: boolean;
  wasSkipped: boolean;
}

export function verdictOn(
  { isPresent, hasUrl, isLost, wasSkipped }: Unsent,
  skipsLost: boolean,
): "fail" | "mention" | "skip" | "pass over" {
  if (isPresent) return "fail";
  if (hasUrl) return "mention";
  if (!isLost) return "fail";
  if (wasSkipped) return "pass over";
  return skipsLost ? "skip" : "fail";
}

/** Fails, unless the push can do without them all. */
export async function settleUnsent(
  project: Project,
  pins: PinsByHash,
  errors: ReadonlyMap<string, ContaError>,
  { present, skipsLost = false }: { present: ReadonlySet<string>; skipsLost?: boolean },
  reporter: Reporter,
): Promise<void> {
  if (errors.size === 0) return;
  const { skipped, own } = readConsent(project.places);
  const failures = new PinFailures();
  const excused = { mention: new Map<string, string>(), skip: new Map<string, string>() };
  let traced = 0;
  for (const [hash, error] of errors) {
    const { reference: { name = hash }, url } = pins.get(hash) ?? { reference: { name: hash } };
    const isGone = error instanceof NotListedError || error instanceof NoGoodCopyError;
    const isLost = isGone || error instanceof NotAddedHereError;
    const isPresent = present.has(hash);
    const unsent = { isPresent, isLost, hasUrl: url !== undefined, wasSkipped: skipped.has(hash) };
    const verdict = verdictOn(unsent, skipsLost);
    if (verdict === "mention" || verdict === "skip") excused[verdict].set(hash, printable(name));
    if (verdict !== "fail") continue;
    if (!isLost || (isPresent && !own.has(hash))) {
      failures.add(name, error);
      continue;
    }
    const what = isGone
      ? "this version is lost: neither this machine nor the store has a good copy."
      : error.message;
    const commits = traced++ < VERSIONS_TRACED ? commitsPinning(project, hash) : [];
    const next = isPresent
      ? 'Put the file back, or pin another version with "conta add" or none with "conta rm", and push again.'
      : '"conta push --skip-lost" sends the rest, and lets git push those commits without it.';
    failures.add(name, new ContaError(`${what}${indented(commits)}\n${next}`));
  }

  function warnOf(names: Map<string, string>, why: string): void {
    if (names.size === 0) return;
    reporter.warn(
      `left out ${counted(names.size, "earlier version")}, ${why}:${
        firstFew([...names.values()].sort())
      }`,
    );
  }
  warnOf(excused.mention, "which their URLs did not give");
  warnOf(excused.skip, "so the commits that pin them cannot be synced whole");
  await noteHashes(project.places, reporter, "skipped", new Set(excused.skip.keys()));
  failures.throwIfAny();
}

/** A line for each commit at which the list takes the hash up, or drops it. */
function commitsPinning({ root }: Project, hash: string): string[] {
  if (!isInGit(root)) return [];
  const options = ["--all", "--reverse", "--no-show-signature", "--format=%h %s", `-S${hash}`];
  const lines = gitIfAny(root, "log", ...options, "--", `:(literal)${LIST_FILE}`)?.split("\n") ??
    [];
  return lines.filter(Boolean).slice(0, 10).map((line) => {
    const isPinned = ownFileIn(root, line.split(" ")[0], LIST_FILE)?.includes(hash);
    return `${isPinned ? "needed from commit" : "until before commit"} ${printable(line)}`;
  });
}
