import type { Digests } from "../bytes/digests.ts";
import { type Bytes, tap } from "../bytes/streams.ts";
import { hashInto } from "../bytes/tee.ts";
import { gunzip } from "../bytes/zlib.ts";
import type { Task } from "../reporter.ts";
import type { OpenFile } from "./open_file.ts";

/** The digests of a file, or of what it inflates to. `sink` gets the bytes that were hashed. */
export function hashFile(
  file: OpenFile,
  gzipped: boolean,
  { task, sink }: { task?: Task; sink?: (bytes: Bytes) => Promise<void> } = {},
): Promise<Digests> {
  const stored = task ? tap(file.chunks(), (chunk) => task.advance(chunk.length)) : file.chunks();
  return hashInto(gzipped ? gunzip(stored) : stored, sink, { expected: file.stats.size });
}
