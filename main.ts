import { run } from "./lib/cli/run.ts";

process.exit(await run(process.argv.slice(2)));
