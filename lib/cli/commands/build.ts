import { build as buildIndex } from "../../maintain/build.ts";
import type { Invocation } from "../command.ts";

export function build({ reporter }: Invocation): Promise<void> {
  return buildIndex(reporter);
}
