import type { Reporter } from "../base/reporter.ts";
import type { Services } from "../cache/services.ts";
import type { Client } from "../client/client.ts";
import type { Config } from "../config.ts";
import type { Connection } from "../project/connect.ts";
import type { Project } from "../project/project.ts";

/** What a command is called with. */
export interface Invocation {
  operands: string[];
  flag(name: string): boolean;
  /** The last value given. */
  value(name: string): string | undefined;
  values(name: string): string[];
  /** Read on demand: a command that needs no cache must run without `HOME`. */
  config(): Config;
  services(): Services;
  client(): Client;
  /** The one that the working directory is in. */
  project(): Promise<Project | undefined>;
  /** With that project's stores, whatever the working directory. */
  connect(project: Project): Connection;
  reporter: Reporter;
}

export interface Option {
  name: string;
  short?: string;
  /** The placeholder of its value, if it takes one. */
  value?: string;
  help: string;
}

export interface Command {
  /** One word, or a group and a word. */
  name: string;
  /** `<needed>`, `[optional]`, and `...` after the last if it repeats. */
  operands: string[];
  summary: string;
  details?: string;
  options?: Option[];
  example: string;

  load(): Promise<(call: Invocation) => void | Promise<void>>;
}

export const GLOBAL_OPTIONS: Option[] = [
  { name: "directory", short: "C", value: "DIR", help: "run in DIR, as git does" },
  { name: "jobs", short: "j", value: "N", help: "connections at once (default 16)" },
  { name: "offline", help: "open no connection" },
  { name: "quiet", short: "q", help: "print only results, warnings and errors" },
  { name: "verbose", short: "v", help: "print each request and retry" },
  { name: "help", short: "h", help: "show help" },
  { name: "version", help: "show the version" },
];
