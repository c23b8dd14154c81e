import { counted } from "../../base/text.ts";
import type { Invocation } from "../command.ts";

export async function refresh({ client, reporter }: Invocation): Promise<void> {
  const indexes = await client().indexes();
  const { index, changed } = await indexes.refresh();
  const size = counted(index.entries().length, "entry", "entries");
  reporter.note(changed ? `updated the index (${size})` : `the index is up to date (${size})`);
}
