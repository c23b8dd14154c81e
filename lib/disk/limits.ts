import { openFileLimit } from "../platform/processes.ts";

/** A job may hold its source, two staged files, their locks and a connection. */
const DESCRIPTORS_A_JOB = 8;
/** The runtime and its worker threads take about this many. */
const DESCRIPTORS_RESERVED = 40;
/** Many syncs at once share one commit of the file system's journal. */
const USUAL_JOBS = 64;

/** How many files to work on at once, within the limit on open files. */
export function filesAtOnce(wanted = USUAL_JOBS): number {
  if (wanted <= 1) return 1;
  const room = Math.floor((openFileLimit() - DESCRIPTORS_RESERVED) / DESCRIPTORS_A_JOB);
  return Math.max(1, Math.min(wanted, room));
}
