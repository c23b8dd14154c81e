import { quote } from "../../base/text.ts";
import { writeSite } from "../../maintain/site/site.ts";
import type { Invocation } from "../command.ts";

export async function site({ operands: [folder], flag, reporter }: Invocation): Promise<void> {
  await writeSite(folder, flag("with-blobs"), reporter);
  reporter.note(
    `wrote the site to ${quote(folder)}; once hosted, its version/1/meta.json is an entry point`,
  );
}
