// What Linux tells of processes. Elsewhere each answer is the cautious one.
import { isUtf8 } from "node:buffer";
import { codeOf, ignoring, UNREACHABLE } from "../base/errors.ts";
import { nodeFs } from "./native.ts";

function readProc(path: string): string | undefined {
  return ignoring(
    UNREACHABLE.concat("ESRCH"),
    () => nodeFs().readFileSync(`/proc/${path}`, "latin1"),
  );
}

let machine: string | undefined;

/** Eight hex digits that stand for the processes whose ids this one can look up. */
export function machineId(): string {
  if (machine) return machine;
  if (process.platform !== "linux") {
    // There, one host name means one set of processes.
    const name = Buffer.from(process.getBuiltinModule("node:os").hostname());
    return machine = process.getBuiltinModule("node:zlib").crc32(name).toString(16).padStart(
      8,
      "0",
    );
  }
  const boot = readProc("sys/kernel/random/boot_id");
  const namespace = ignoring(UNREACHABLE, () => nodeFs().readlinkSync("/proc/self/ns/pid"))
    ?.replace(
      /\D/g,
      "",
    );
  const id = boot && namespace && (parseInt(boot.slice(0, 8), 16) ^ Number(namespace)) >>> 0;
  return machine = id ? id.toString(16).padStart(8, "0") : crypto.randomUUID().slice(0, 8);
}

export function hasEnded(pid: number): boolean {
  try {
    process.kill(pid, 0);
  } catch (error) {
    return codeOf(error) === "ESRCH";
  }
  // One that its parent has not yet collected still has its id.
  return /\) [ZX] /.test(readProc(`${pid}/stat`) ?? "");
}

/** Whether this process was started with the signal ignored, as `nohup` does with SIGHUP. */
export function ignoresSignal(number: number): boolean {
  const mask = /^SigIgn:\s*(\w+)/m.exec(readProc("self/status") ?? "")?.[1];
  return mask === undefined
    ? number === 1
    : (BigInt(`0x${mask}`) >> BigInt(number - 1) & 1n) === 1n;
}

/** Whether the arguments were UTF-8 before the runtime decoded them. */
export function argumentsWereText(): boolean {
  const line = readProc("self/cmdline");
  return line !== undefined && isUtf8(Buffer.from(line, "latin1"));
}

let fileLimit: number | undefined;

/** Both runtimes raise it to the hard limit, which elsewhere than on Linux is in the thousands. */
export function openFileLimit(): number {
  return fileLimit ??= Number(
    /^Max open files\s+(\d+)/m.exec(readProc("self/limits") ?? "")?.[1] ?? 1024,
  );
}
