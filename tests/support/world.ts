// Runs conta as a user does, in a temporary folder with its own cache and loopback hosts.
import assert from "node:assert/strict";
import * as fs from "node:fs";
import { dirname, join, resolve } from "node:path";
import { sleep } from "../../lib/base/concurrency.ts";
import { ABSENT, ignoring } from "../../lib/base/errors.ts";
import { type Blob, entry, serveBlobs, serveIndex } from "./blobs.ts";
import { Host } from "./host.ts";
import { hashesIn } from "./store_format.ts";

export const PROJECT = resolve(import.meta.dirname ?? "", "../..");
export const CONFORMANCE = resolve(
  PROJECT,
  Deno.env.get("CONTA_CONFORMANCE") ?? "../shared/conformance",
);

export const FROM_SOURCE = [Deno.execPath(), "run", "-A", join(PROJECT, "main.ts")];
/** The commands that stand for conta, from scripts/run_tests.ts. A bare `deno test` runs the source. */
export const RUNTIMES: Record<string, string[]> = JSON.parse(
  Deno.env.get("CONTA_COMMANDS") ?? JSON.stringify({ deno: FROM_SOURCE }),
);
/** Whether conta runs as a Windows program, as it does under Wine. */
export const ON_WINDOWS = (Deno.env.get("CONTA_TARGET") ?? Deno.build.os) === "windows";

export function which(program: string): string | undefined {
  const folders = [...(Deno.env.get("PATH") ?? "").split(":"), "/usr/sbin"];
  return folders.map((folder) => join(folder, program)).find(fs.existsSync);
}

/** `need` is a program, "conformance", "linux" or "root" (on Linux). */
function has(need: string): boolean {
  if (need === "conformance") return fs.existsSync(CONFORMANCE);
  if (need === "linux" || need === "root") {
    return Deno.build.os === "linux" && (need === "linux" || Deno.uid() === 0);
  }
  return which(need) !== undefined;
}

/** A test that is skipped, by name, where something it needs is missing. */
export function test(name: string, needs: string[], fn: () => void | Promise<void>): void {
  const missing = needs.filter((need) => !has(need));
  Deno.test({
    name: missing.length > 0 ? `${name} (needs ${missing.join(", ")})` : name,
    ignore: missing.length > 0,
    sanitizeOps: false,
    sanitizeResources: false,
    fn,
  });
}

/** One test for each runtime, or for the last alone where it cannot matter. */
export function e2e(
  name: string,
  body: (world: World) => Promise<void>,
  needs: string[] = [],
  once = false,
): void {
  for (const runtime of Object.keys(RUNTIMES).slice(once ? -1 : 0)) {
    test(`[${runtime}] ${name}`, needs, async () => {
      using world = new World(RUNTIMES[runtime]);
      await body(world);
    });
  }
}

export interface Result {
  code: number;
  signal: string | null;
  bytes: Buffer;
  out: string;
  err: string;
}

export interface RunOptions {
  env?: Record<string, string>;
  cwd?: string;
  stdin?: string | Uint8Array;
  /** A command that runs the command. */
  under?: string[];
}

export interface Running {
  done: Promise<Result>;
  kill(signal: Deno.Signal): void;
  /** Its stderr so far. */
  err(): string;
}

export async function until(condition: () => unknown, what = String(condition)): Promise<void> {
  for (let polls = 0; !await condition(); polls++) {
    assert.ok(polls < 3000, `gave up waiting for ${what}`);
    await sleep(20);
  }
}

export class World implements Disposable {
  readonly dir = fs.realpathSync(Deno.makeTempDirSync({ prefix: "conta-test-" }));
  readonly cache = join(this.dir, "cache");
  hungAfterMs = 240_000;
  readonly cleanup = new DisposableStack();
  readonly env: Record<string, string> = {
    PATH: `${join(this.dir, ".bin")}:${Deno.env.get("PATH")}`,
    HOME: join(this.dir, ".home"),
    DENO_DIR: Deno.env.get("DENO_DIR") ?? join(Deno.env.get("HOME") ?? this.dir, ".cache/deno"),
    DENO_NO_UPDATE_CHECK: "1",
    LC_ALL: "C.UTF-8",
    ...(Deno.build.os === "windows" && { SystemRoot: Deno.env.get("SystemRoot") ?? "" }),
    CONTA_CACHE: this.cache,
    CONTA_INDEX: join(this.dir, "no-index/meta.json"),
  };

  constructor(readonly command: string[]) {
    fs.chmodSync(this.dir, 0o755);
    this.cleanup.defer(() => fs.rmSync(this.dir, { recursive: true, force: true, maxRetries: 3 }));
    this.write(
      ".bin/conta",
      `#!/bin/sh\nexec ${command.map((word) => `'${word}'`).join(" ")} "$@"\n`,
      0o755,
    );
  }

  host(tls?: { cert: string; key: string }): Host {
    return this.cleanup.adopt(new Host(tls), (host) => host.stop());
  }

  /** Serves an index of `blobs` and the given number of hosts that each have them all. */
  store(blobs: Blob[], { gzip = true, hosts = 1 } = {}): { index: Host; data: Host; mirror: Host } {
    const shards = Array.from({ length: hosts }, (_, at) => [`shard${at}`, this.host()] as const);
    const index = this.host();
    this.env.CONTA_INDEX = serveIndex(index, {
      shards: Object.fromEntries(shards.map(([id, host]) => [id, serveBlobs(host, blobs)])),
      entries: blobs.map((each) => entry(each, shards.map(([id]) => id), gzip)),
    });
    return { index, data: shards[0][1], mirror: shards[hosts - 1][1] };
  }

  spawn(command: string[], { env, cwd = ".", stdin, under = [] }: RunOptions = {}): Running {
    const [program, ...args] = [...under, ...command];
    const child = new Deno.Command(which(program) ?? program, {
      args,
      cwd: this.path(cwd),
      clearEnv: true,
      env: { ...this.env, ...env },
      stdin: stdin === undefined ? "null" : "piped",
      stdout: "piped",
      stderr: "piped",
    }).spawn();
    if (stdin !== undefined) {
      new Response(Buffer.from(stdin)).body?.pipeTo(child.stdin).catch(() => {});
    }
    const kill = (signal: Deno.Signal): void => {
      try {
        child.kill(signal);
      } catch { /* It has ended. */ }
    };
    const hung = setTimeout(() => kill("SIGKILL"), this.hungAfterMs);
    if (!this.cleanup.disposed) this.cleanup.defer(() => kill("SIGKILL"));
    let err = "";
    const reading = child.stderr.pipeThrough(new TextDecoderStream())
      .pipeTo(new WritableStream({ write: (text) => void (err += text) }));
    const done = Promise.all([child.status, new Response(child.stdout).bytes(), reading]).then(
      ([{ code, signal }, stdout]) => {
        clearTimeout(hung);
        assert.doesNotMatch(err, /^\s+at .*:\d+:\d+/m, `a stack trace reached the user:\n${err}`);
        const bytes = Buffer.from(stdout);
        return { code, signal, bytes, out: bytes.toString(), err };
      },
    );
    return { done, kill, err: () => err };
  }

  /** `args` is a list, or words with spaces between them. */
  start(args: string | string[], options?: RunOptions): Running {
    return this.spawn(
      [...this.command, ...typeof args === "string" ? args.split(" ") : args],
      options,
    );
  }

  run(args: string | string[], options?: RunOptions): Promise<Result> {
    return this.start(args, options).done;
  }

  async ok(args: string | string[], options?: RunOptions): Promise<Result> {
    const result = await this.run(args, options);
    assert.equal(result.code, 0, `conta ${args}: ${result.err}`);
    return result;
  }

  /** Requires that status, a matching message, and nothing on stdout. */
  async fails(
    args: string | string[],
    code: number,
    message: RegExp,
    options?: RunOptions,
  ): Promise<Result> {
    const result = await this.run(args, options);
    assert.equal(result.code, code, `conta ${args}: status ${result.code}: ${result.err}`);
    assert.match(result.err, message);
    assert.equal(result.out, "");
    return result;
  }

  /** Requires `get` to deliver exactly the blob. */
  async gets(blob: Blob, options?: RunOptions): Promise<Result> {
    const result = await this.ok(["get", blob.sha256], options);
    assert.ok(result.bytes.equals(blob.bytes), "wrong bytes");
    return result;
  }

  /** A bash script that must succeed. `conta` is on its PATH. */
  async sh(script: string, options?: RunOptions): Promise<Result> {
    const result = await this.spawn(["bash", "-euo", "pipefail", "-c", script], options).done;
    assert.equal(result.code, 0, `${script}\n${result.out}${result.err}`);
    return result;
  }

  /** The paths that a successful run reads bytes from, by strace. */
  async pathsRead(args: string, options?: RunOptions): Promise<string> {
    const log = this.path(".strace");
    const calls = "trace=read,pread64,readv,preadv,preadv2,copy_file_range,sendfile";
    await this.ok(args, {
      ...options,
      under: ["strace", "-fy", "-s0", "-e", calls, "-o", log, ...options?.under ?? []],
    });
    return [...new Set(fs.readFileSync(log, "utf8").match(/(?<=\(\d+<)[^>]+/g))].join("\n");
  }

  /** A file system of its own at `path`, such as a small one. */
  async mount(path: string, options: string): Promise<string> {
    await this.sh(`mkdir -p ${path} && mount -t tmpfs -o ${options} none ${path}`);
    this.cleanup.defer(() =>
      new Deno.Command("umount", { args: ["-l", this.path(path)] }).outputSync()
    );
    return this.path(path);
  }

  path(path: string): string {
    return resolve(this.dir, path);
  }

  write(path: string, content: string | Uint8Array, mode?: number): string {
    fs.mkdirSync(dirname(this.path(path)), { recursive: true });
    // A cached file is read-only, and is to be edited in place all the same.
    if (this.exists(path)) fs.chmodSync(this.path(path), this.stat(path).mode | 0o200);
    fs.writeFileSync(this.path(path), content);
    if (mode) fs.chmodSync(this.path(path), mode);
    return this.path(path);
  }

  edit(path: string, from: string | RegExp, to: string): void {
    const text = this.text(path);
    assert.notEqual(text.replace(from, to), text, `${path} has no ${from}`);
    this.write(path, text.replace(from, to));
  }

  read = (path: string): Buffer => fs.readFileSync(this.path(path));
  text = (path: string): string => this.read(path).toString();
  stat = (path: string): fs.Stats => fs.lstatSync(this.path(path));
  exists = (path: string): boolean => fs.existsSync(this.path(path));
  remove = (path: string): void => fs.rmSync(this.path(path), { recursive: true, force: true });

  /** The regular files below `folder`, sorted. */
  files(folder: string): string[] {
    if (!this.exists(folder)) return [];
    return fs.readdirSync(this.path(folder), { withFileTypes: true }).flatMap((child) =>
      child.isDirectory()
        ? this.files(join(folder, child.name)).map((path) => join(child.name, path))
        : child.isFile()
        ? [child.name]
        : []
    ).sort();
  }

  /** The hashes of what the store in `folder` names. */
  stored = (folder = "store"): string[] => hashesIn(this.path(folder));

  /** Each file below `folder` with its content. */
  contents(folder: string): Map<string, string> {
    return new Map(
      this.files(folder).map((path) => [path, this.read(join(folder, path)).toString("latin1")]),
    );
  }

  /** The names that the existing clients would see in the cache. */
  cached = (): string[] => this.files("cache").filter((path) => !path.includes("/"));
  /** Staged files and folders, empty ones too. */
  temporaries = (folder = "."): string[] =>
    // Another process may remove a folder at any moment.
    (ignoring(ABSENT, () => fs.readdirSync(this.path(folder), { withFileTypes: true })) ?? [])
      .flatMap((child) => {
        const path = join(folder, child.name);
        if (child.name.includes(".part")) return [path];
        return child.isDirectory() ? this.temporaries(path) : [];
      }).sort();

  [Symbol.dispose](): void {
    this.cleanup.dispose();
  }
}

/** Long enough for a receipt taken afterwards to be trusted, also where ctime is in whole seconds. */
export const settle = (): Promise<void> => sleep(3100);

/** Runs a command as another user, who may read the project wherever it is but not write there. */
export function asUser(uid: number): string[] {
  const read = "+dac_read_search";
  return [
    "setpriv",
    `--reuid=${uid}`,
    `--regid=${uid}`,
    "--clear-groups",
    `--inh-caps=${read}`,
    `--ambient-caps=${read}`,
  ];
}

/** Runs a command and kills it on its `nth` call that gives a file its final name. */
export function killedAt(call: "rename" | "link" | "unlink", nth: number): string[] {
  const calls = `/^${call}(at2?)?$`;
  return [
    "strace",
    "-f",
    "-o",
    "/dev/null",
    "-e",
    `trace=${calls}`,
    "-e",
    `inject=${calls}:signal=KILL:when=${nth}`,
  ];
}
