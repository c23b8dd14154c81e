// Where a command's bytes go: to stdout, or to what `-o` names.
import { basename, resolve } from "node:path";
import { ContaError, UsageError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { letSignalsKill } from "../disk/cleanup.ts";
import { statIfAny } from "../disk/open_file.ts";
import { withSlashes } from "../disk/paths.ts";
import { destinationOf, writeAll, writing } from "../disk/write.ts";
import { isWindows } from "../platform/mod.ts";
import { native, nodeFs } from "../platform/native.ts";
import { type ByteStream, sink } from "../streams/bytes.ts";
import { isDeviceName } from "../worktree/names.ts";
import { writeOut } from "./stdout.ts";

/** A device, a FIFO or an inherited descriptor, which is written to and never replaced. */
function isDevice(path: string): boolean {
  if (isWindows) return isDeviceName(basename(path));
  const stats = statIfAny(path);
  return /^\/(dev\/(fd\/\d+|stdout|stderr)|proc\/self\/fd\/\d+)$/.test(resolve(path)) ||
    (stats !== undefined && !stats.isFile() && !stats.isDirectory());
}

/** Whether the value of `-o` is a path that is replaced, and not something that is written to. */
export function namesAFile(output: string | undefined): output is string {
  return output !== undefined && output !== "-" && !isDevice(output);
}

export function refuseFolder(path: string): void {
  if (withSlashes(path).endsWith("/") || statIfAny(path)?.isDirectory()) {
    throw new ContaError(`${quote(path)} is a folder: give the name of the file to write`);
  }
}

/** For an `output` that names no file. */
export async function writeStream(bytes: ByteStream, output: string | undefined): Promise<void> {
  if (output === undefined && native.isTerminal(1)) return await bytes.pipeTo(sink(writeText));
  if (output === undefined || output === "-") return await bytes.pipeTo(sink(writeOut));
  const destination = destinationOf(output);
  letSignalsKill();
  using scope = new DisposableStack();
  const fd = scope.adopt(
    writing(destination, () => nodeFs().openSync(output, "a")),
    nodeFs().closeSync,
  );
  await bytes.pipeTo(sink((chunk) => writing(destination, () => writeAll(fd, chunk))));
}

function writeText(chunk: Uint8Array): void {
  if (chunk.includes(0) || chunk.includes(0x1b)) {
    throw new UsageError(
      'binary data would garble the terminal: use "-o FILE", or "-o -" to insist',
    );
  }
  writeOut(chunk);
}
