import { scan as scanCheckout } from "../../maintain/scan.ts";
import type { Invocation } from "../command.ts";

export function scan({ operands: [shard, checkout], reporter }: Invocation): Promise<void> {
  return scanCheckout(shard, checkout, reporter);
}
