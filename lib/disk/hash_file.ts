import type { Task } from "../base/reporter.ts";
import type { Digests } from "../streams/digests.ts";
import { type Bytes, tap } from "../streams/streams.ts";
import { hashInto } from "../streams/tee.ts";
import { gunzip } from "../streams/zlib.ts";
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
