import { ContaError } from "../../base/errors.ts";
import { printable, quote } from "../../base/text.ts";
import { knownSizes } from "../../project/files/sizes.ts";
import { gitIfAny } from "../../project/git/run.ts";
import { log as versionsOf, type Version } from "../../project/log.ts";
import { lookAt } from "../../project/clone/open.ts";
import type { Invocation } from "../command.ts";
import { nameMeantBy, requireProject } from "../project_access.ts";
import { alignColumns, printJson, printLines } from "../stdout.ts";
import { changeAsJson, hashesIn, pathText, sizeText } from "../versions.ts";

export async function log(call: Invocation): Promise<void> {
  const [path] = call.operands;
  const project = await requireProject(call);
  const workspace = await lookAt(project, call.services());
  const { pins } = workspace.list;
  const name = nameMeantBy(path, project, pins);
  const versions = versionsOf(project.places, name);
  if (versions.length === 0 && !pins.has(name)) {
    throw new ContaError(
      `no commit of this branch pins ${quote(path)}: name one file, as "conta ls" lists them`,
    );
  }
  if (gitIfAny(project.root, "rev-parse", "--is-shallow-repository") === "true") {
    call.reporter.warn(
      'this clone is shallow: "git fetch --unshallow" brings the earlier versions',
    );
  }
  const sizes = await knownSizes(workspace, hashesIn(versions));
  if (call.flag("json")) return printJson(versions.map((each) => changeAsJson(each, sizes)));
  const rowOf = (version: Version): string[] => [
    version.commit.slice(0, 10),
    version.date.slice(0, 10),
    printable(version.author),
    version.change,
    sizeText(version.after, sizes),
    printable(version.subject) + (version.from === undefined ? "" : ` (${pathText(version)})`),
  ];
  printLines(alignColumns(versions.map(rowOf), [4]));
}
