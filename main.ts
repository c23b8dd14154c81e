import { run } from "./lib/cli/run.ts";
import { native } from "./lib/platform/native.ts";

native.exit(await run(native.arguments()));
