// `conta import lfs`: turns the files that git keeps with LFS into pins. No history is rewritten.
import { join, resolve } from "node:path";
import { mapUntilFailure } from "../../base/concurrency.ts";
import { ContaError } from "../../base/errors.ts";
import { firstFew, printable, quote } from "../../base/text.ts";
import type { Client } from "../../client/client.ts";
import { filesAtOnce } from "../../disk/limits.ts";
import { lstatIfAny, OpenFile } from "../../disk/open_file.ts";
import { realPathIfAny } from "../../disk/paths.ts";
import { readOwnText } from "../../disk/read.ts";
import { replaceFiles } from "../../disk/replace.ts";
import { hashOfFile } from "../../formats/objects/hash.ts";
import type { Source } from "../../store/pack.ts";
import { sourceIfRight } from "../../store/sources.ts";
import { RULES_LIMIT } from "../../worktree/ignored.ts";
import { SecretGuard } from "../../worktree/secrets.ts";
import type { Edit } from "../edit.ts";
import { gitIfAny, gitNames, gitWithInput, requireGit } from "./run.ts";
import { projectNameProblem } from "../pins/names.ts";
import type { Project } from "../project.ts";
import { foldersOfTheirOwn } from "../import/grouping.ts";

interface LfsFile {
  name: string;
  executable: boolean;
  sha256: string;
  pointer: string;
}

const POINTER_LIMIT = 1024;

export function parseLfsPointer(text: string): string | undefined {
  return text.startsWith("version https://")
    ? /^oid sha256:([0-9a-f]{64})\r?$/m.exec(text)?.[1]
    : undefined;
}

/** Resolves to how many files were pinned. Each step can be repeated, so a killed run is just run again. */
export async function importLfs(
  edit: Edit,
  client: Client,
  allowSecrets: boolean,
): Promise<number> {
  const { project, services } = edit;
  requireGit(project.root);
  const files = await lfsFiles(project.root);
  const guard = new SecretGuard(allowSecrets);
  for (const { name } of files) {
    const stats = lstatIfAny(project.path(name));
    if (stats) guard.checkBelow(project.root, name, stats);
  }
  guard.throwIfAny();

  const storage = lfsStorage(project.root);
  const found = await mapUntilFailure(files, filesAtOnce(8), async (file) => {
    const { name, sha256 } = file;
    const stored = join(storage, "objects", sha256.slice(0, 2), sha256.slice(2, 4), sha256);
    return await sourceAt(edit, stored, file) ?? await sourceAt(edit, project.path(name), file);
  });
  const absent = files.filter((_file, at) => !found[at]).map(({ name }) => printable(name));
  if (absent.length > 0) {
    throw new ContaError(
      `the content of these LFS files is not here:${firstFew(absent.sort())}\n` +
        `Nothing was changed. Run "git lfs fetch", then the command again.`,
    );
  }

  const sources = found.filter((source) => source !== undefined);
  for (const [at, { hash }] of (await edit.keep(sources)).entries()) {
    edit.markOwn(hash);
    edit.pin(files[at].name, hash, sources[at].kind);
  }

  // A pointer in the working tree is not the user's work: git has it.
  const outputs = await client.outputs({ root: project.root, force: "files" });
  for (const { name, pointer } of files) {
    using file = OpenFile.tryOpen(project.path(name));
    const pin = edit.list.pins.get(name);
    const isPointer = file?.read(0, POINTER_LIMIT).toString().replaceAll("\r", "") === pointer;
    if (pin && isPointer) await outputs.put(pin.reference, project.path(name), name);
    // As in a sparse checkout. It was never here, so `add` must not take it for deleted.
    if (!file) edit.copy.held.delete(name);
  }
  const names = files.map(({ name }) => name);
  if (names.length > 0) {
    edit.addFolders(foldersOfTheirOwn(edit, names));
    await edit.save();
    const untrack = ["update-index", "--force-remove", "-z", "--stdin"];
    await gitWithInput(project.root, untrack, names.join("\0"));
  }
  await dropAttributes(project);
  if (names.length === 0) services.reporter.note("git tracks no LFS file here");
  return names.length;
}

/** Undefined unless the file at `path` has the content that the pointer names. */
async function sourceAt(
  { services }: Edit,
  path: string,
  { sha256, executable }: LfsFile,
): Promise<Source | undefined> {
  const source = await sourceIfRight(services.cache, realPathIfAny(path) ?? path, sha256);
  if (source?.kind !== "file") return undefined;
  if (!executable) return source;
  return { ...source, kind: "executable", hash: hashOfFile({ sha256, size: source.size }, true) };
}

/** Those in git's index that have the LFS filter and are pointers. */
async function lfsFiles(root: string): Promise<LfsFile[]> {
  const entries = gitNames(root, ["ls-files", "--stage", "-z", "--", ":(attr:filter=lfs)"]).flatMap(
    (line) => {
      const [, mode, id, stage, name] = /^(\d+) (\w+) (\d)\t(.*)$/s.exec(line) ?? [];
      if (stage !== "0") {
        throw new ContaError(`${quote(name)} has a merge conflict: resolve that first`);
      }
      return mode.startsWith("100") && !projectNameProblem(name)
        ? [{ name, id, executable: mode === "100755" }]
        : [];
    },
  );
  const catFile = (mode: string, some: readonly { id: string }[]): Promise<Buffer> =>
    gitWithInput(root, ["cat-file", mode], some.map(({ id }) => `${id}\n`).join(""));
  const sizes = (await catFile("--batch-check=%(objectsize)", entries)).toString().split("\n")
    .map(Number);
  const small = entries.map((entry, at) => ({ ...entry, size: sizes[at] })).filter(({ size }) =>
    size < POINTER_LIMIT
  );
  const output = await catFile("--batch=-", small);
  let position = 0;
  return small.flatMap(({ name, executable, size }) => {
    // Each blob stands between "-\n" and "\n".
    const pointer = output.toString("latin1", position + 2, position + 2 + size);
    position += size + 3;
    const sha256 = parseLfsPointer(pointer);
    return sha256 ? [{ name, executable, sha256, pointer }] : [];
  });
}

function lfsStorage(root: string): string {
  const gitFolder = resolve(root, gitIfAny(root, "rev-parse", "--git-common-dir") ?? ".git");
  return resolve(gitFolder, gitIfAny(root, "config", "lfs.storage") || "lfs");
}

async function dropAttributes(project: Project): Promise<void> {
  for (const name of gitNames(project.root, ["ls-files", "-z", "--", ":(glob)**/.gitattributes"])) {
    const path = project.path(name);
    if (!lstatIfAny(path)?.isFile()) continue;
    await replaceFiles([[path, withoutLfsAttributes(readOwnText(path, RULES_LIMIT) ?? "")]]);
  }
}

/** A line that says nothing else goes whole. */
export function withoutLfsAttributes(text: string): string {
  return text.split(/(?<=\n)/).map((line) => {
    if (!/^[^#].*\sfilter=lfs(\s|$)/.test(line)) return line;
    const rest = line.replace(/[ \t]+((filter|diff|merge)=lfs|-text|lockable)(?=\s|$)/g, "");
    return /^\s*("(\\.|[^"])*"|\S+)\s*$/.test(rest) ? "" : rest;
  }).join("");
}
