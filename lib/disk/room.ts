import { formatSize } from "../base/text.ts";
import { type Filter, observe } from "../streams/bytes.ts";
import { type Destination, diskError, freeBytesIn } from "./write.ts";

/** The most that is left free for others. On a nearly full disk it is a tenth of what there is. */
const RESERVE_BYTES = 1024 ** 3;
const CHECK_EVERY_BYTES = 1024 * 1024;

/** For a body whose length nobody vouches for, and which may have no end. */
export function leavingRoom(destination: Destination, statedSize?: number): Filter {
  const free = freeBytesIn(destination.folder);
  const room = statedSize === undefined ? free - Math.min(RESERVE_BYTES, free / 10) : free;
  let received = 0;
  let checkedAt = 0;
  return observe(({ length }) => {
    received += length;
    let isFull = Math.max(received, statedSize ?? 0) > room;
    // Others write to the disk too.
    if (statedSize === undefined && received - checkedAt > CHECK_EVERY_BYTES) {
      checkedAt = received;
      isFull ||= freeBytesIn(destination.folder) < free - room;
    }
    if (!isFull) return;
    const cause = statedSize === undefined
      ? `the download has not ended after ${
        formatSize(received)
      }, and was stopped before it filled the disk`
      : `the download has ${formatSize(statedSize)}, and the disk ${
        formatSize(free)
      } of free space`;
    throw diskError(destination, cause);
  });
}
