import { quote } from "../../base/text.ts";
import { init as initRepository } from "../../maintain/init.ts";
import type { Invocation } from "../command.ts";

export async function init({ operands: [shard, template], reporter }: Invocation): Promise<void> {
  await initRepository(shard, template, reporter);
  reporter.note(`the shard ${quote(shard)} is ready: add files to it with "conta ingest"`);
}
