import { ContaError } from "../base/errors.ts";
import type { Task } from "../base/reporter.ts";
import { quote } from "../base/text.ts";
import type { Services } from "../cache/services.ts";
import { replaceFiles } from "../disk/replace.ts";
import type { Kind } from "../formats/bundles/piece.ts";
import type { Addition } from "../store/outbox.ts";
import type { Packed } from "../store/pack.ts";
import { noteMounts } from "./files/absent.ts";
import { lockCopy, type LockedCopy } from "./clone/open.ts";
import { noteHashes } from "./clone/record.ts";
import type { WorkingCopy } from "./clone/working_copy.ts";
import { LIST_FILE, SETTINGS_FILE } from "./find.ts";
import { GITIGNORE, withIgnored, withLines } from "./git/gitignore.ts";
import { revealOwnFiles } from "./git/reveal.ts";
import { git } from "./git/run.ts";
import { dateWitness } from "./git/witness/date.ts";
import { foldersAbove, within } from "./pins/names.ts";
import { ownFileChange, readOwnFile } from "./pins/own_files.ts";
import type { PinDocument } from "./pins/document.ts";
import type { Project } from "./project.ts";
import { matcherFor } from "./pins/selection.ts";
import { withList } from "./pins/settings_edit.ts";
import type { Workspace } from "./files/survey.ts";

/** A locked project, and the changes to its files that are not saved yet. */
export class Edit implements Workspace, Disposable {
  readonly mayPin = true;
  readonly list: PinDocument;
  readonly copy: WorkingCopy;
  #gitignore: { before: string; after: string } | undefined;
  readonly #own = new Set<string>();
  readonly #claimed = new Set<string>();

  private constructor(
    readonly project: Project,
    readonly services: Services,
    private readonly lock: LockedCopy,
  ) {
    project.reload();
    this.list = project.readList();
    this.copy = lock.copy;
  }

  static async begin(project: Project, services: Services): Promise<Edit> {
    await project.noteUse(services.reporter);
    using scope = new DisposableStack();
    const edit = new Edit(project, services, scope.use(await lockCopy(project, services)));
    scope.move();
    return edit;
  }

  /** Has `status` and `add` look in these folders from now on, and git not. */
  addFolders(folders: readonly string[]): void {
    const { settings, settingsText } = this.project;
    const isKnown = within(settings.folders);
    const all = [...settings.folders, ...folders.filter((folder) => !isKnown(folder))];
    this.project.editSettings(withList(settingsText, "folders", all));
    this.editGitignore((text) => withIgnored(text, folders.map((folder) => `${folder}/`)));
    for (const folder of all.filter(within(folders))) this.copy.watched.folders.add(folder);
  }

  /** The same for the files that match, wherever they are. */
  addPatterns(patterns: readonly string[]): void {
    const { settings, settingsText } = this.project;
    this.project.editSettings(
      withList(settingsText, "patterns", [...settings.patterns, ...patterns]),
    );
    this.editGitignore((text) => withLines(text, patterns));
    for (const pattern of patterns) this.copy.watched.patterns.add(pattern);
  }

  editGitignore(change: (text: string) => string): void {
    const before = this.#gitignore?.before ?? readOwnFile(this.project.root, GITIGNORE) ?? "";
    this.#gitignore = { before, after: change(this.#gitignore?.after ?? before) };
  }

  /** For content that the user has given to this project, which a plain push may therefore send. */
  markOwn(hash: string): void {
    this.#own.add(hash);
  }

  /** For a pin that was made without its content, and that awaits a push. */
  markClaimed(hash: string): void {
    this.#claimed.add(hash);
  }

  /** Pins what is at `name` now. */
  pin(name: string, hash: string, kind: Kind, url?: string): void {
    this.list.set(name, { kind: kind === "file" ? "sha256" : "object", hex: hash }, url);
    this.copy.hold(name, { hash, isFolder: kind === "folder" });
  }

  /** Puts content into the outbox. Call it before the content is pinned. */
  async keep(additions: readonly Addition[], task?: Task): Promise<Packed[]> {
    if (additions.length === 0) return [];
    const { outboxOf } = await import("./clone/outbox.ts");
    return await outboxOf(this.project.places, this.services).add(additions, task);
  }

  /** The list goes after what hides its files from git, so that a kill leaves none in git's sight. */
  async save(): Promise<void> {
    const { project, list, copy } = this;
    const [nested] = list.nested();
    if (nested) {
      throw new ContaError(
        `${quote(nested[0])} lies under ${quote(nested[1])}, and both would be pinned: ` +
          `run "conta sync", or unpin one with "conta rm --keep"`,
      );
    }
    this.#hidePins();
    noteMounts(this);
    const { before = "", after = "" } = this.#gitignore ?? {};
    await noteHashes(project.places, this.services.reporter, "own", this.#own);
    await noteHashes(project.places, this.services.reporter, "claimed", this.#claimed);
    await replaceFiles([
      ownFileChange(project.root, SETTINGS_FILE, project.settingsText),
      ...before === after ? [] : [ownFileChange(project.root, GITIGNORE, after)],
      ownFileChange(project.root, LIST_FILE, list.format()),
      ...copy.changes(),
    ]);
    dateWitness(project.places);
    await copy.stamps.save((name) => list.pins.has(name));
    if (list.isUnmerged && list.conflicts.size === 0) {
      git(project.root, ["update-index", "--add", "--", LIST_FILE]);
      list.isUnmerged = false;
      this.services.reporter.note(`${LIST_FILE} has no conflict left, and is staged`);
    }
    await revealOwnFiles(project.root, this.services.reporter);
  }

  #hidePins(): void {
    const { project: { settings }, list } = this;
    const names = [...list.pins.keys()];
    const isInFolder = within(settings.folders);
    const outside = names.filter((name) => !isInFolder(name));
    const patterns = settings.patterns.filter((pattern) => outside.some(matcherFor([pattern])));
    const isMatched = matcherFor(patterns);
    const lone = outside.filter((name) => !isMatched(name)).sort();
    const used = new Set(names.flatMap(foldersAbove));
    const folders = settings.folders.filter((folder) => used.has(folder) || list.pins.has(folder))
      .map((folder) => used.has(folder) ? `${folder}/` : folder);
    this.editGitignore((text) => withIgnored(withLines(text, patterns), [...folders, ...lone]));
  }

  [Symbol.dispose](): void {
    this.lock[Symbol.dispose]();
  }
}
