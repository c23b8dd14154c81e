import { isAbsolute, join, resolve } from "node:path";
import { ContaError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { relativeName, withoutLinks } from "../disk/paths.ts";
import { isWindows } from "../platform/mod.ts";
import { escapeProblem } from "../worktree/names.ts";
import { LIST_FILE, SETTINGS_FILE } from "./find.ts";
import { foldersAbove, projectNameProblem, within } from "./names.ts";
import { readOwnFile } from "./own_files.ts";
import { PinDocument } from "./pin_document.ts";
import { parseSettings, type ProjectSettings } from "./settings.ts";
import { NEW_SETTINGS } from "./settings_edit.ts";

/** A folder with a conta.toml, and the pin list beside it. */
export class Project {
  settings: ProjectSettings;
  #sources: Map<string, string> | undefined;

  constructor(readonly root: string, public settingsText: string) {
    this.settings = parseSettings(settingsText, root);
  }

  /** A folder that has no conta.toml yet gets one when something is first saved. */
  static open(root: string): Project {
    return new Project(root, readOwnFile(root, SETTINGS_FILE) ?? NEW_SETTINGS);
  }

  /** Call once the project is locked, since another command may have changed it until then. */
  reload(): void {
    this.editSettings(readOwnFile(this.root, SETTINGS_FILE) ?? this.settingsText);
  }

  editSettings(text: string): void {
    [this.settingsText, this.settings] = [text, parseSettings(text, this.root)];
  }

  readList(): PinDocument {
    return PinDocument.parse(readOwnFile(this.root, LIST_FILE) ?? "");
  }

  /** The URL that the list gives for this content. */
  sourceOf(sha256: string): string | undefined {
    this.#sources ??= sourcesIn(this.readList());
    return this.#sources.get(sha256);
  }

  /** For pins that come from a commit, and not from the list on disk. */
  useSourcesOf(list: PinDocument): void {
    this.#sources = sourcesIn(list);
  }

  path(name: string): string {
    // By hand where it can be, since `join` is a fifth of a `status`.
    return isWindows || name === "" || this.root === "/"
      ? join(this.root, name)
      : `${this.root}/${name}`;
  }

  /** The name of a path as the user typed it. The root is "". */
  nameOf(path: string): string {
    const lexical = relativeName(this.root, resolve(path));
    // The way to the project may lead through a link, as $PWD often does.
    const name = escapeProblem(lexical) === "parent"
      ? relativeName(this.root, withoutLinks(path) ?? path)
      : lexical;
    const problem = name === "" ? undefined : projectNameProblem(name);
    if (!problem) return name;
    const why = escapeProblem(name) || isAbsolute(name)
      ? `lies outside the project at ${quote(this.root)}`
      : problem;
    throw new ContaError(`${quote(path)} ${why}`);
  }

  /** The names of the pins at or below each of `paths`, of which each must have one. */
  select(list: PinDocument, paths: readonly string[]): string[] {
    const roots = paths.map((path) => this.nameOf(path));
    const names = [...list.pins.keys()].filter(within(roots));
    const matched = new Set(["", ...names, ...names.flatMap(foldersAbove)]);
    const stray = paths.find((_path, at) => !matched.has(roots[at]));
    if (stray === undefined) return names;
    throw new ContaError(`${quote(stray)} is not pinned: "conta ls" lists what is`);
  }
}

function sourcesIn({ pins }: PinDocument): Map<string, string> {
  return new Map(
    pins.values().flatMap(({ reference, url }) => url ? [[reference.hex, url] as const] : []),
  );
}
