import { lazy } from "../base/concurrency.ts";
import { ManyErrors, messageOf, NotListedError, UsageError } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { VERSION } from "../base/version.ts";
import { type Config, configFromEnv, parseJobs } from "../config.ts";
import { removeTemporaries, removeTemporariesOnSignals } from "../disk/cleanup.ts";
import { native } from "../platform/native.ts";
import { argumentsWereText } from "../platform/processes.ts";
import { connect, type Connection, findProject } from "../project/connect.ts";
import { keepIdleThreads } from "../streams/threads.ts";
import { checkOperands, parseArguments } from "./arguments.ts";
import { enterFolder, requireUsableFolder } from "./directory.ts";
import { StderrReporter } from "./stderr.ts";
import { ClosedPipe, printLines } from "./stdout.ts";

/** Runs one command line and resolves to its exit status. */
export async function run(args: readonly string[]): Promise<number> {
  // No user sees a trace, and Deno would take one for each missing file and each finished stream.
  Error.stackTraceLimit = 0;
  const reporter = new StderrReporter();
  removeTemporariesOnSignals();
  keepIdleThreads();
  native.onUncaught((error) => {
    removeTemporaries();
    native.exit(report(error, reporter));
  });
  try {
    await dispatch(args, reporter);
    return 0;
  } catch (error) {
    return report(error, reporter);
  } finally {
    removeTemporaries();
  }
}

async function dispatch(args: readonly string[], reporter: StderrReporter): Promise<void> {
  const { command, words, operands, options } = await parseArguments(args);
  if (options.has("version")) return printLines([`conta ${VERSION}`]);
  if (!command || options.has("help")) {
    const { commandHelp, overview } = await import("./help.ts");
    const help = command ? commandHelp(command) : overview(words);
    if (!options.has("help")) throw new UsageError(`give a command.\n\n${help}`);
    return printLines([help]);
  }
  checkOperands(command, operands);
  // The runtime has put U+FFFD in place of such bytes, which would name another file.
  const garbled = args.find((arg) => arg.includes("\ufffd"));
  if (garbled && !argumentsWereText()) {
    throw new UsageError(`the argument ${quote(garbled)} is not UTF-8: use a name that is`);
  }
  if (options.has("verbose")) reporter.level = "verbose";
  if (options.has("quiet")) reporter.level = "quiet";
  for (const folder of options.get("directory") ?? []) enterFolder(folder);
  if (options.has("no-progress")) reporter.showsProgress = false;

  if (!PATHLESS.test(command.name) || options.has("output")) requireUsableFolder();

  const value = (name: string): string | undefined => options.get(name)?.at(-1);
  const jobs = value("jobs");
  const overrides: Partial<Config> = {
    offline: options.has("offline") || undefined,
    jobs: jobs === undefined ? undefined : parseJobs(jobs, "-j"),
  };
  let config: Config | undefined;
  const readConfig = (): Config => config ??= configFromEnv(undefined, overrides);
  const project = lazy(() => findProject(reporter));
  let connection: Connection | undefined;
  const usual = (): Connection => connection ??= connect(readConfig(), reporter, project);
  await (await command.load())({
    operands,
    flag: (name) => options.has(name),
    value,
    values: (name) => options.get(name) ?? [],
    config: readConfig,
    services: () => usual().services,
    client: () => usual().client,
    project,
    connect: (other) =>
      connect(readConfig(), reporter, () => Promise.resolve(other), () => other.root),
    reporter,
  });
}

/** The commands that, without `-o`, touch nothing in the working directory. */
const PATHLESS = /^(get|path|search|refresh|fetch|completions|cache .*)$/;

function report(error: unknown, reporter: StderrReporter): number {
  if (error instanceof ClosedPipe) return 0;
  if (error instanceof ManyErrors) {
    const statuses = new Set(error.errors.map((each) => report(each, reporter)));
    return statuses.size === 1 ? [...statuses][0] : 1;
  }
  reporter.error(messageOf(error));
  return statusFor(error);
}

function statusFor(error: unknown): number {
  if (error instanceof UsageError) return 2;
  if (error instanceof NotListedError) return 3;
  return error instanceof Error && error.cause ? statusFor(error.cause) : 1;
}
