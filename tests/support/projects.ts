import assert from "node:assert/strict";
import { existsSync, realpathSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { e2e, type Result, type RunOptions, type World } from "./world.ts";

/** Each git on the PATH, by version. Those from 2.54 on have hooks in their configuration. */
const GITS = new Map(
  (Deno.env.get("PATH") ?? "").split(":").map((folder) => join(folder, "git")).filter(existsSync)
    .map((path) => {
      const { stdout } = new Deno.Command(path, { args: ["version"] }).outputSync();
      return [/\d+\.\d+/.exec(Buffer.from(stdout).toString())?.[0] ?? "", realpathSync(path)];
    }),
);

/** One test for each git and runtime. */
export function withEachGit(
  name: string,
  body: (w: World, hasConfiguredHooks: boolean) => Promise<void>,
  needs: string[] = [],
): void {
  for (const [version, path] of GITS) {
    e2e(`${name} (git ${version})`, (w) => {
      symlinkSync(path, w.path(".bin/git"));
      return body(w, version.localeCompare("2.54", "en", { numeric: true }) >= 0);
    }, needs);
  }
}

export const GIT_ENV = {
  GIT_AUTHOR_NAME: "test",
  GIT_AUTHOR_EMAIL: "test@example.invalid",
  GIT_COMMITTER_NAME: "test",
  GIT_COMMITTER_EMAIL: "test@example.invalid",
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_EDITOR: "true",
  // An empty variable counts as unset, so the project's own settings apply and name no index.
  CONTA_INDEX: "",
  // Should the built-in index be asked all the same, the request ends at this closed port.
  HTTPS_PROXY: "http://127.0.0.1:1",
};

/** Someone's clone, with a cache of its own. */
export class Clone {
  readonly options: RunOptions;

  constructor(private readonly w: World, readonly name: string) {
    this.options = { cwd: name, env: { ...GIT_ENV, CONTA_CACHE: w.path(`${name}.cache`) } };
  }

  /** A new repository whose origin is `origin.git`, with `files` added, committed and pushed. */
  static async start(
    w: World,
    files: Record<string, string>,
    store = w.path("store"),
  ): Promise<Clone> {
    await w.sh(
      "git init -qb main --bare origin.git; git init -qb main one; git -C one remote add origin ../origin.git",
    );
    const one = new Clone(w, "one");
    one.write(files);
    const tops = new Set(Object.keys(files).map((name) => name.split("/")[0]));
    await one.sh(`conta store add ${store}; conta hooks install; conta add ${[...tops].join(" ")}
      git add -A; git commit -qm first; git push -qu origin main`);
    return one;
  }

  static async of(
    w: World,
    name: string,
    then = "conta hooks install; conta sync",
  ): Promise<Clone> {
    await w.sh(`git clone -q origin.git ${name}`);
    const clone = new Clone(w, name);
    await clone.sh(then);
    return clone;
  }

  sh = (script: string): Promise<Result> => this.w.sh(script, this.options);
  ok = (args: string | string[]): Promise<Result> => this.w.ok(args, this.options);
  fails = (args: string | string[], code: number, message: RegExp): Promise<Result> =>
    this.w.fails(args, code, message, this.options);
  /** A script whose last command must fail. */
  refused = async (script: string, message: RegExp): Promise<void> => {
    const { code, out, err } = await this.w.spawn(["bash", "-ec", script], this.options).done;
    assert.notEqual(code, 0, `${script} went through: ${err}`);
    assert.match(out + err, message);
  };
  text = (path: string): string => this.w.text(`${this.name}/${path}`);
  /** `script`, then everything added and committed. */
  commit = (script: string): Promise<Result> =>
    this.sh(`${script}\nconta add; git add -A; git commit -qm change`);

  write(files: Record<string, string>): void {
    for (const [path, text] of Object.entries(files)) this.w.write(`${this.name}/${path}`, text);
  }

  files(folder = "data"): Record<string, string> {
    return Object.fromEntries(this.w.contents(`${this.name}/${folder}`));
  }

  /** Where its unpushed content lies, in the form of a store. */
  get outbox(): string {
    return `${this.name}/.git/conta/clone/outbox/top`;
  }

  /** The groups that are not empty. */
  async status(...options: string[]): Promise<Record<string, string[]>> {
    const groups: Record<string, string[]> = JSON.parse(
      (await this.ok(["status", "--json", ...options])).out,
    );
    return Object.fromEntries(Object.entries(groups).filter(([, names]) => names.length > 0));
  }

  async pinned(): Promise<string[]> {
    return JSON.parse((await this.ok("ls --json")).out).map(({ path }: { path: string }) => path);
  }
}
