// Which files a process can write to through `mmap`. Only Linux says, and only of the processes that we may see.
import { ignoring } from "../base/errors.ts";
import { system } from "./mod.ts";
import { nodeFs } from "./native.ts";

/** By inode alone, since on overlayfs and btrfs the device is not the one that `stat` gives. */
export function mappedInodes(): Set<number> {
  if (system !== "linux") return new Set();
  const fs = nodeFs();
  const processes = ignoring(Error, () => fs.readdirSync("/proc"))?.filter((name) =>
    /^\d/.test(name)
  );
  return new Set(
    processes?.flatMap((pid) => {
      const maps = ignoring(Error, () => fs.readFileSync(`/proc/${pid}/maps`, "latin1")) ?? "";
      return Array.from(maps.matchAll(/ .w.s \w+ \S+ (\d+)/g), ([, inode]) => Number(inode));
    }),
  );
}
