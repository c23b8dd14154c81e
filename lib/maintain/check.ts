import type { Findings } from "../base/findings.ts";
import { readBytesIfAny, readTextIfAny } from "../disk/read.ts";
import { parseJson } from "../formats/index/json.ts";
import { type Built, generate, readRepository, type Repository } from "./repository.ts";

/** Validates the sources, and that the generated files are what `build` would make of them. */
export function checkRepository(findings: Findings): { repository: Repository; built: Built[] } {
  const repository = readRepository(findings);
  const built = generate(repository, findings);
  // From broken sources any index would differ, which is no news.
  if (findings.problems.size === 0) built.forEach((each) => checkGenerated(each, findings));
  findings.attempt(() => checkCurrent(repository, findings));
  return { repository, built };
}

function checkGenerated({ version, indexPath, index, sha256 }: Built, findings: Findings): void {
  const rebuild = 'run "conta build" and commit the result';
  const stored = findings.attempt(() => readBytesIfAny(indexPath));
  if (!stored?.equals(index)) {
    const why = stored === undefined
      ? "is missing"
      : stored.toString().replaceAll("\r\n", "\n") === index.toString()
      ? 'has CRLF line ends, which change its hash (put "* -text" in .gitattributes)'
      : "does not match the sources";
    findings.problems.add(`${indexPath}: ${why}; ${rebuild}`);
  }
  if (version.meta.index.get("sha256") !== sha256) {
    findings.problems.add(
      `${version.folder}/meta.json: "index.sha256" should be ${sha256}; ${rebuild}`,
    );
  }
}

function checkCurrent({ versions }: Repository, findings: Findings): void {
  const text = readTextIfAny("current.json");
  if (text === undefined) return;
  const { value } = parseJson(text, "current.json");
  const version = value instanceof Map ? value.get("version") : undefined;
  if (
    typeof version !== "bigint" || !versions.some(({ folder }) => folder === `version/${version}`)
  ) {
    findings.problems.add('current.json: "version" must be the number of a folder in version/');
  }
}
