import { counted } from "../../base/text.ts";
import { Edit } from "../../project/edit.ts";
import { ensureHooks } from "../../project/git/hooks/upkeep.ts";
import { importLfs } from "../../project/git/lfs.ts";
import { importPooch } from "../../project/import/pooch.ts";
import type { Invocation } from "../command.ts";
import { projectOrNew } from "../project_access.ts";

export async function lfs(call: Invocation): Promise<void> {
  const project = await projectOrNew(call);
  const { services, client } = call.connect(project);
  using edit = await Edit.begin(project, services);
  const count = await importLfs(edit, client, call.flag("allow-secrets"));
  if (count === 0) return;
  call.reporter.note(
    `pinned ${counted(count, "LFS file")}. Next: "conta push", "git add -A" and a commit`,
  );
  await ensureHooks(edit);
}

export async function pooch(call: Invocation): Promise<void> {
  const project = await projectOrNew(call);
  const connection = call.connect(project);
  using edit = await Edit.begin(project, connection.services);
  const options = { baseUrl: call.value("base-url"), keepQuery: call.flag("keep-query") };
  const count = await importPooch(edit, connection, call.operands[0], options);
  call.reporter.note(`pinned ${counted(count, "file")} by URL. "conta sync" fetches them`);
  await ensureHooks(edit);
}
