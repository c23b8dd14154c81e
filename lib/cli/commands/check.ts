import { Findings } from "../../base/findings.ts";
import { counted } from "../../base/text.ts";
import { checkRepository } from "../../maintain/check.ts";
import { checkAppendOnly } from "../../maintain/check_history.ts";
import { checkRemote } from "../../maintain/check_remote.ts";
import { conclude } from "../../maintain/repository.ts";
import type { Invocation } from "../command.ts";

export async function check(
  { flag, value, config, services, reporter }: Invocation,
): Promise<void> {
  const findings = new Findings();
  const { repository } = checkRepository(findings);
  const passed = ["the index matches its sources"];
  const base = value("base");
  if (base !== undefined) {
    checkAppendOnly(repository, base, findings);
    passed.push(`nothing of ${base} was lost`);
  }
  if (flag("remote")) {
    const copies = await checkRemote(
      repository,
      await services().network(),
      config().jobs,
      findings,
    );
    passed.push(`the hosts have its ${counted(copies, "copy", "copies")}`);
  }
  conclude(findings, reporter, "Mend that before you publish the index.");
  reporter.note(passed.join("; "));
}
