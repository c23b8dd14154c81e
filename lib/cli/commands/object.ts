import { hashObject, putObject } from "../../formats/objects/put.ts";
import type { Invocation } from "../command.ts";
import { printLines } from "../stdout.ts";

export async function hash({ operands: [path], reporter }: Invocation): Promise<void> {
  printLines([await hashObject(path, reporter)]);
}

export async function put(
  { operands: [repository, path], flag, reporter }: Invocation,
): Promise<void> {
  printLines([`object:${await putObject(repository, path, reporter, flag("allow-secrets"))}`]);
}
