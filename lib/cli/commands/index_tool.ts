// "conta index VERB <index> ...". Unlike with -C, the other paths start from the working directory.
import { resolve } from "node:path";
import type { Invocation } from "../command.ts";
import { enterFolder } from "../directory.ts";
import { build as buildHere } from "./build.ts";
import { check as checkHere } from "./check.ts";
import { ingestInto } from "./ingest.ts";
import { scan as scanHere } from "./scan.ts";

export function ingest(call: Invocation): Promise<void> {
  const [index, ...operands] = call.operands;
  return ingestInto(index, { ...call, operands });
}

export function scan(call: Invocation): Promise<void> {
  const [index, shard, checkout] = call.operands;
  const operands = [shard, resolve(checkout)];
  enterFolder(index);
  return scanHere({ ...call, operands });
}

export function build(call: Invocation): Promise<void> {
  enterFolder(call.operands[0]);
  return buildHere(call);
}

export function check(call: Invocation): Promise<void> {
  enterFolder(call.operands[0]);
  return checkHere(call);
}
