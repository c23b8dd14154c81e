import type { RunOptions, World } from "./world.ts";

export const IN_INDEX: RunOptions = { cwd: "index" };

/** An index repository in `index/` whose shard "main" has its checkout in `store/`. */
export async function startRepository(
  w: World,
  template = `${w.dir}/store/data/{sha1}`,
): Promise<void> {
  await w.sh("mkdir -p index");
  await w.ok(["init", "main", template], IN_INDEX);
  w.env.CONTA_INDEX = w.path("index");
}

/** Writes `files` into the repository's folder and ingests them, so that their names are their descriptions. */
export async function ingest(
  w: World,
  files: Record<string, string | Uint8Array>,
  ...options: string[]
): Promise<string> {
  for (const [name, content] of Object.entries(files)) w.write(`index/${name}`, content);
  return (await w.ok(["ingest", ...options, "main", "../store", ...Object.keys(files)], IN_INDEX))
    .out;
}

/** Everything that a failed command must leave as it is. */
export function sources(w: World): unknown[] {
  return [
    w.contents("index/shards"),
    w.contents("index/version"),
    w.exists("store/metadata.json") && w.text("store/metadata.json"),
  ];
}
