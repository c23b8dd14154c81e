import type { Task } from "../../base/reporter.ts";
import type { OpenFile } from "../../disk/open_file.ts";
import { beginReading } from "../../disk/mapped_writes.ts";
import { readStampFile, Stamps, writeStampFile } from "../../disk/stamps.ts";
import type { Digests } from "../../streams/digests.ts";
import { hashStream } from "../../streams/tee.ts";

/** The stamps of a project's files, so that a `status` reads none of those. */
export class ProjectStamps extends Stamps {
  constructor(from: string, private readonly path: string) {
    super(readStampFile(from)?.toString());
    this.hasChanged = from !== path;
  }

  async digestsOf(name: string, file: OpenFile, task?: Task): Promise<Digests> {
    const known = this.lookUp(name, file.stats);
    if (known) return { sha256: known, sha1: "", size: file.stats.size };
    return await this.freshDigestsOf(name, file, task);
  }

  async freshDigestsOf(name: string, file: OpenFile, task?: Task): Promise<Digests> {
    const { size } = file.stats;
    const takenAtMs = beginReading(file);
    const digests = await hashStream(file.stream({ task }), { expected: size, sha256Only: true });
    this.record(name, file.stats, digests.sha256, takenAtMs);
    return digests;
  }

  async save(isWanted: (name: string) => boolean): Promise<void> {
    if (this.hasChanged) await writeStampFile(this.path, Buffer.from(this.format(isWanted)));
  }
}
