// What the benchmarks share: nginx on loopback, data like the real blobs, and a stopwatch.
import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { sha256 } from "../support/blobs.ts";
import { freePort, listening } from "../support/servers.ts";
import { CONFORMANCE, PROJECT, World } from "../support/world.ts";

export const MIB = 1024 * 1024;
export const EXECUTABLE = Deno.env.get("CONTA_BIN") ?? `${PROJECT}/dist/conta`;
/** Without this flag Deno first checks every source file, which a compiled program does not. */
export const DENO = `${Deno.execPath()} run -A --unstable-lazy-dynamic-imports`;
/** As shell words. Bun's build comes first in every table. */
export const CONTAS = [EXECUTABLE, `${DENO} ${PROJECT}/main.ts`];

export const ROUNDS = Number(Deno.env.get("BENCH_ROUNDS") ?? 11);
/** Only the rows whose names match are run. */
const ONLY = new RegExp(Deno.env.get("BENCH_ONLY") ?? "");

/**
 * A virtual machine may give its free memory back to the host. Whoever first writes to that again
 * waits for the host, so this does, and not one contestant or another by chance.
 */
const TOUCH_MEMORY =
  "dd if=/dev/zero of=/dev/shm/conta-$$ bs=1M count=1200 status=none; rm /dev/shm/conta-$$";

/**
 * The two real models of the conformance data, repeated. Each copy has another number added to its
 * bytes, so that it compresses as it would alone, and zstd sees no repeat within 200 MiB. Each `variant` is other data.
 */
export function models(size: number, variant = 0): Buffer {
  const folder = `${CONFORMANCE}/conta-blobs/data`;
  const both = readdirSync(folder).sort().map((name) => readFileSync(`${folder}/${name}`));
  const data = Buffer.alloc(size);
  for (let start = 0, nth = 0; start < size; nth++) {
    start += Buffer.from(both[nth % 2].map((byte) => byte * (2 * variant + 1) + nth)).copy(
      data,
      start,
    );
  }
  return data;
}

/** A table of measurements as CSV, which gzip takes to about a third. */
export function csv(size: number): Buffer {
  const data = Buffer.alloc(size);
  for (let start = 0, at = 0; start < size; at++) {
    const time = new Date(at * 1000).toISOString();
    const value = (100 * Math.sin(at * at)).toFixed(4);
    start += data.write(`${time},station-${at * 7919 % 613},${value},ok\n`, start);
  }
  return data;
}

export function isWanted(...rows: string[]): boolean {
  return rows.some((name) => ONLY.test(name));
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

export interface Contestant {
  command: string;
  /** Shell, run before and after each timing. `check` must succeed. */
  prepare?: string;
  check?: string;
  /** What every blob request must match, to show that the intended copy was fetched. */
  fetches?: RegExp;
  /** For a command too quick to time once. */
  repeat?: number;
}

export class Rig extends World {
  url = "";
  /** nginx has to outlive the longest section. */
  override hungAfterMs = 3_600_000;

  /** Serves `www/` three ways: at full speed, at /capped/ and at /far/. */
  static async start(): Promise<Rig> {
    const rig = new Rig([EXECUTABLE]);
    const port = freePort();
    const echo = "/usr/lib/nginx/modules/ngx_http_echo_module.so";
    rig.url = `http://127.0.0.1:${port}`;
    rig.write("www/.keep", "");
    rig.write(
      "nginx.conf",
      `${existsSync(echo) ? `load_module ${echo};` : ""}
      daemon off; master_process off; pid nginx.pid; events {}
      http {
        log_format short '$request_uri $body_bytes_sent'; access_log access.log short;
        sendfile on; keepalive_requests 100000;
        ${
        ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path .;`)
          .join(" ")
      }
        server {
          listen 127.0.0.1:${port}; root www;
          location /capped/ { alias www/; limit_rate 20000000; }
          location ~ ^/far(/.*) { echo_sleep 0.03; echo_exec $1; }
        }
      }`,
    );
    rig.spawn(["nginx", "-p", `${rig.dir}/`, "-c", "nginx.conf", "-e", "error.log"]);
    await listening(port);
    return rig;
  }

  /** Ingests `paths` into a store of their own, reached through `route`. Resolves to its entry point. */
  async publish(name: string, route: string, paths: string, options = ""): Promise<string> {
    await this.sh(`mkdir -p www/${name}; cd www/${name}
      conta init main '${this.url}${route}/${name}/data/{sha1}'; conta ingest ${options} main . ${paths} > pins`);
    return `${this.url}/${name}/version/1/meta.json`;
  }

  /** What nginx served since the last call. */
  served(): { path: string; bytes: number }[] {
    const lines = this.text("access.log").split("\n").filter(Boolean);
    this.write("access.log", "");
    return lines.map((line) => ({ path: line.split(" ")[0], bytes: Number(line.split(" ")[1]) }));
  }

  /** Milliseconds for one run. */
  async time(
    { command, prepare = "", check = "", fetches, repeat = 1 }: Contestant,
  ): Promise<number> {
    await this.sh(`${prepare}\nsync\n${TOUCH_MEMORY}`);
    this.served();
    const { out } = await this.sh(
      `start=$EPOCHREALTIME; for ((i = 0; i < ${repeat}; i++)); do ${command}; done > stdout
      echo $start $EPOCHREALTIME`,
    );
    await this.sh(check || ":");
    const blobs = this.served().filter(({ path }) => path.includes("/data/"));
    if (fetches) {
      assert.ok(
        blobs.length > 0 && blobs.every(({ path }) => fetches.test(path)),
        `${command} fetched another copy`,
      );
    }
    const [start, end] = out.split(" ").map(Number);
    return (end - start) * 1000 / repeat;
  }

  /** The times of each, taking turns so that a slow spell of the machine falls on all alike. */
  async race(contestants: readonly Contestant[], rounds = ROUNDS): Promise<number[][]> {
    const times: number[][] = contestants.map(() => []);
    for (let round = 0; round < rounds; round++) {
      // Shuffled, because in a fixed order a virtual machine's slow spells hit the same contestant.
      const place = (at: number): string => sha256(`${round} ${at}`);
      const order = [...contestants.keys()].sort((a, b) => place(a).localeCompare(place(b)));
      for (const at of order) times[at].push(await this.time(contestants[at]));
    }
    return times;
  }

  /** Shell that makes git's hooks run this build. */
  forHooks(conta: string): string {
    const folder = this.path(`.hooks-${CONTAS.indexOf(conta)}`);
    this.write(`${folder}/conta`, `#!/bin/sh\nexec ${conta} "$@"\n`, 0o755);
    return `PATH=${folder}:$PATH`;
  }

  /** Prints a row of median ratios against `peer`, for the executable and for Deno. */
  async compare(
    name: string,
    target: string,
    peer: Contestant,
    ours: (conta: string) => Contestant,
    rounds = ROUNDS,
  ): Promise<void> {
    if (!isWanted(name)) return;
    const [theirs, ...own] = await this.race([peer, ...CONTAS.map(ours)], rounds);
    const cells = own.map((times) =>
      `${median(times.map((ms, at) => ms / theirs[at])).toFixed(2)} (${formatMs(median(times))})`
    );
    row(name, formatMs(median(theirs)), ...cells, target);
  }

  /** Peak resident memory in MiB. `after` is the rest of the shell line, such as a pipe. */
  async peakMemory(command: string, after = ""): Promise<number> {
    await this.sh(`/usr/bin/time -f %M -o rss ${command} ${after}`);
    return Math.round(Number(this.text("rss")) / 1024);
  }
}

export function formatMs(ms: number): string {
  return `${ms.toFixed(ms < 100 ? 1 : 0)} ms`;
}

export function row(...cells: (string | number)[]): void {
  console.log(`| ${cells.join(" | ")} |`);
}

export function table(...headings: string[]): void {
  console.log("");
  row(...headings);
  row(...headings.map(() => "-"));
}

/** 2 GiB in which no stretch comes twice, since a store would keep that once. */
export async function writeHuge(rig: Rig, path: string): Promise<void> {
  rig.write(path, "");
  for (let part = 0; part < 16; part++) {
    rig.write("part", models(128 * MIB, part));
    await rig.sh(`cat part >> ${path}`);
  }
}
