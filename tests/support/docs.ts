import assert from "node:assert/strict";
import { cpSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { PROJECT, type World } from "./world.ts";

/** The code blocks of one language in a page, or in its section that starts with `heading`. */
export function blocks(page: string, language: string, heading = ""): string[] {
  const sections = readFileSync(join(PROJECT, page), "utf8").split(/^#{2,} /m);
  const found = sections.filter((section) => section.startsWith(heading)).flatMap((section) =>
    [...section.matchAll(/^```(\w+)\n(.*?)^```$/gms)].filter((match) => match[1] === language)
  ).map((match) => match[2]);
  assert.ok(found.length > 0, `${page} has no ${language} block under "${heading}"`);
  return found;
}

export function copyTestdata(w: World, to = "testdata"): void {
  cpSync(join(PROJECT, "testdata"), w.path(to), { recursive: true });
}

/** A local store of testdata/, as the world's index. */
export async function testdataStore(w: World): Promise<void> {
  copyTestdata(w, "index/testdata");
  await w.sh("conta init demo 'store/data/{sha1}'; conta ingest demo store testdata", {
    cwd: "index",
  });
  w.env.CONTA_INDEX = w.path("index");
}
