// `deno task test:windows` and `test:arm64`: the main journeys on both runtimes, under Wine or qemu.
// They install what they need, and so want root on Debian or Ubuntu for x64.
import { existsSync, mkdirSync, realpathSync } from "node:fs";
import { join, resolve } from "node:path";
import { buildWithBun, bundleForDeno, run } from "./builds.ts";

const TOOLS = resolve(".ci/tools");
const BUILDS = resolve("dist/platforms");

function installPackages(names: string[], inside: string[] = []): void {
  const [program, ...args] = [
    ...inside,
    "sh",
    "-c",
    `dpkg -s "$@" >/dev/null 2>&1 ||
    { apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"; }`,
  ];
  run(program, [...args, "-", ...names]);
}

/** Deno's own build for another platform, from its makers' package. */
function denoFor(platform: string, program: string): string {
  const folder = join(TOOLS, `deno-${Deno.version.deno}-${platform}`);
  if (!existsSync(join(folder, "package", program))) {
    mkdirSync(folder, { recursive: true });
    run("sh", ["-c", `tar -xzf "$(npm pack --silent @deno/${platform}@${Deno.version.deno})"`], {
      cwd: folder,
    });
  }
  return join(folder, "package", program);
}

function journeys(
  commands: Record<string, string[]>,
  env: Record<string, string> = {},
): [string[], { env: NodeJS.ProcessEnv }] {
  return [
    ["run", "-A", "scripts/run_tests.ts", "tests/e2e/journeys_test.ts", ...Deno.args.slice(1)],
    { env: { ...process.env, ...env, CONTA_COMMANDS: JSON.stringify(commands) } },
  ];
}

function arm64(): void {
  installPackages(["qemu-user", "libc6-arm64-cross", "libgcc-s1-arm64-cross"]);
  const qemu = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"];
  buildWithBun(join(BUILDS, "conta-arm64"), "linux-arm64");
  run(
    process.execPath,
    ...journeys({
      deno: [
        ...qemu,
        denoFor("linux-arm64-glibc", "deno"),
        ...bundleForDeno(join(BUILDS, "bundle")),
      ],
      bun: [...qemu, join(BUILDS, "conta-arm64")],
    }),
  );
}

/** Wine 8 starts neither runtime, so Debian 13's Wine 10 gets a root folder of its own. */
function windows(): void {
  const root = join(TOOLS, "trixie");
  if (!existsSync(join(root, "etc/debian_version"))) {
    installPackages(["debootstrap"]);
    run("debootstrap", ["--variant=minbase", "trixie", root]);
  }
  installPackages(["wine", "wine64", "python3"], ["chroot", root]);
  buildWithBun(join(BUILDS, "conta.exe"), "windows-x64");
  const wine = [
    "env",
    "WINEPREFIX=/wine",
    "WINEDEBUG=-all",
    "XDG_RUNTIME_DIR=/tmp",
    "/usr/lib/wine/wine64",
  ];
  const [args, { env }] = journeys({
    deno: [...wine, denoFor("win32-x64", "deno.exe"), ...bundleForDeno(join(BUILDS, "bundle"))],
    bun: [...wine, join(BUILDS, "conta.exe")],
  }, {
    CONTA_TARGET: "windows",
    WINEPREFIX: "/wine",
    WINEDEBUG: "-all",
    XDG_RUNTIME_DIR: "/tmp",
  });
  // Wine's services are started first, or they would keep the first command's pipes open.
  // Debian's server crashes if TMPDIR is set.
  const inside =
    `unset TMPDIR; cd "$0" && /usr/lib/wine/wineserver -p && /usr/lib/wine/wine64 wineboot >/dev/null 2>&1 </dev/null
    "$@"; status=$?; /usr/lib/wine/wineserver -k; exit $status`;
  const outside = `root=$1 inside=$2; shift 2
    for folder in /proc /dev "$PWD" "$(dirname "$1")"; do
      mkdir -p "$root$folder" "$root/wine" && mount --rbind "$folder" "$root$folder" || exit
    done
    exec chroot "$root" sh -c "$inside" "$PWD" "$@"`;
  run("unshare", [
    "--mount",
    "sh",
    "-c",
    outside,
    "-",
    realpathSync(root),
    inside,
    process.execPath,
    ...args,
  ], { env });
}

try {
  (Deno.args[0] === "windows" ? windows : arm64)();
} catch (error) {
  // The program that failed has said why.
  if (!(error instanceof Error && "status" in error)) throw error;
  process.exit(1);
}
