import { lstatSync, mkdirSync, rmdirSync, rmSync, type Stats } from "node:fs";
import { dirname, join } from "node:path";
import { bestEffort } from "../../../base/errors.ts";
import { hashFile } from "../../../disk/hash_file.ts";
import { OpenFile } from "../../../disk/open_file.ts";
import { StagedFile } from "../../../disk/staging.ts";
import { type Place, writing } from "../../../disk/write.ts";
import { splitPath } from "../format/names.ts";
import { type CheckoutState, stampOf } from "./checkout_state.ts";

/** A checkout's files. No path is ever followed through a link. */
export class WorkingFolder {
  constructor(private readonly place: Place, private readonly state: CheckoutState) {}

  stat(path: string): Stats | undefined {
    return bestEffort(() => lstatSync(join(this.place.folder, path), { throwIfNoEntry: false }));
  }

  /** Whose is what stands at `path`, or in its way. */
  async inspect(path: string): Promise<{ kind: "absent" | "ours" | "theirs"; stamp?: string }> {
    for (let [parent] = splitPath(path); parent; [parent] = splitPath(parent)) {
      if (this.stat(parent)?.isDirectory() === false) return { kind: "theirs" };
    }
    const stats = this.stat(path);
    if (!stats?.isFile()) return { kind: stats ? "theirs" : "absent" };
    using file = OpenFile.open(join(this.place.folder, path));
    const { size, sha256 } = await hashFile(file, false);
    const stamp = stampOf({ size, content_hash: sha256.slice(0, 12) });
    return { kind: this.state.files.get(path)?.includes(stamp) ? "ours" : "theirs", stamp };
  }

  /** False if the user got there while it was being fetched. */
  async write(path: string, content: Uint8Array): Promise<boolean> {
    using staged = await StagedFile.create(this.place);
    staged.write(content);
    await staged.sync();
    if ((await this.inspect(path)).kind === "theirs") return false;
    const target = join(this.place.folder, path);
    writing(this.place, () => mkdirSync(dirname(target), { recursive: true }));
    staged.rename(target);
    return true;
  }

  /** Takes with it the folders that it leaves empty. */
  remove(path: string): void {
    writing(this.place, () => rmSync(join(this.place.folder, path)));
    for (let [parent] = splitPath(path); parent; [parent] = splitPath(parent)) {
      bestEffort(() => rmdirSync(join(this.place.folder, parent)));
    }
  }
}
