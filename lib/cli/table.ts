// The one description of the command line. Parsing, help and completions are all made from it.
import type { Command, Option } from "./command.ts";
import { ALLOW_HTML, ALLOW_SECRETS, json, KEEP_QUERY, LOCATION, NO_GZIP } from "./table_options.ts";
import { PROJECT_COMMANDS } from "./table_project.ts";
import { UNLISTED_COMMANDS } from "./table_unlisted.ts";

const KEY_FILE: Option = {
  name: "key-file",
  value: "FILE",
  help: "read the key from FILE instead of CONTA_PACK_KEY",
};
const SIGNER: Option = {
  name: "signer",
  value: "FINGERPRINT",
  help: "accept only this signer; may be repeated",
};
const PACK_READ: Option[] = [
  KEY_FILE,
  { name: "at", value: "COMMIT", help: "read this commit instead of the head" },
  SIGNER,
  { name: "allow-unsigned", help: "accept commits with no signature, as sgit's merges may be" },
];
const OUTPUT: Option = {
  name: "output",
  short: "o",
  value: "FILE",
  help: 'write FILE ("-" for stdout) instead',
};

const HASH = "0e7c…";
const VAULT = "https://example.org/vault";

export const SECTIONS: Record<string, Command[]> = {
  "Get files": [{
    name: "get",
    operands: ["<ref>"],
    summary: "write a blob's verified bytes to stdout or a file",
    details:
      "A <ref> is a SHA-256 or a SHA-1, bare or after conta:, sha256: or sha1:, or object:<hash>.\nIn a project, a pinned path is one too, and so is REV:PATH for the file as a commit pins it.",
    options: [
      {
        name: "output",
        short: "o",
        value: "FILE",
        help: "write FILE atomically, unless it is already right",
      },
      { name: "force", help: "let -o replace a folder that holds someone's work" },
    ],
    example: `conta get ${HASH} -o models/drone.glb`,
    load: async () => (await import("./commands/get.ts")).get,
  }, {
    name: "path",
    operands: ["<ref>..."],
    summary: "print a plain cached path for each reference",
    details: "The files are the cache's own: read them, and do not edit them.",
    example: `viewer "$(conta path ${HASH})"`,
    load: async () => (await import("./commands/path.ts")).path,
  }, {
    name: "sync",
    operands: ["[PINS]"],
    summary: "make the files in a pin list present and right",
    details:
      'PINS (default conta.sha256, "-" for stdin) has the form that sha256sum prints.\nIn a project, it also removes what it wrote and is no longer pinned.',
    options: [
      { name: "only", value: "PATH|GLOB", help: "only these pins; may be repeated" },
      { name: "dry-run", help: "list what would be done, and change nothing" },
      { name: "check", help: "change nothing, and exit 1 on any difference" },
      { name: "force", help: "also replace files whose content cannot be had again" },
    ],
    example: "conta sync tests/conta.sha256",
    load: async () => (await import("./commands/sync.ts")).sync,
  }, {
    name: "search",
    operands: ["[WORD]..."],
    summary: "find blobs by description or hash prefix",
    options: [json("the index entries")],
    example: "conta search procthor train-12",
    load: async () => (await import("./commands/search.ts")).search,
  }, {
    name: "refresh",
    operands: [],
    summary: "update the cached index",
    example: "conta refresh",
    load: async () => (await import("./commands/refresh.ts")).refresh,
  }, {
    name: "fetch",
    operands: ["[url]..."],
    summary: "cache files by URL and print their paths",
    details: "Takes http, https, file and public s3 URLs. One ending in #bytes=A-B is that slice.",
    options: [
      {
        name: "sha256",
        value: "HASH",
        help: "require this content; a cached match needs no request",
      },
      { name: "immutable", help: "trust a cached copy without asking the host" },
      {
        name: "ttl",
        value: "AGE",
        help: "trust a copy that has no validators for AGE, such as 6h",
      },
      { name: "mirror", value: "URL", help: "try URL if the first fails; may be repeated" },
      { name: "loader", value: "NAME", help: "record NAME as the manifest's source_loader" },
      KEEP_QUERY,
      ALLOW_HTML,
      OUTPUT,
      json("the manifest, path and outcome"),
      { name: "forget", help: "remove the entries of the URLs, or those of --loader and --before" },
      {
        name: "before",
        value: "TIME",
        help: "with --forget: fetched before TIME, such as 2026-06-01",
      },
    ],
    example: "conta fetch --immutable https://example.org/era5/20181108.nc",
    load: async () => (await import("./commands/fetch.ts")).fetch,
  }],

  "Keep large files with a git repository": PROJECT_COMMANDS,
  "Care for the cache": [{
    name: "cache dir",
    operands: [],
    summary: "print the cache folder",
    example: 'du -sh "$(conta cache dir)"',
    load: async () => (await import("./commands/cache.ts")).dir,
  }, {
    name: "cache verify",
    operands: [],
    summary: "rehash everything and remove what is damaged",
    example: "conta cache verify",
    load: async () => (await import("./commands/cache.ts")).verify,
  }, {
    name: "cache prune",
    operands: [],
    summary: "remove the least recently used files, and dead temporary ones",
    options: [
      {
        name: "max-size",
        value: "SIZE",
        help: "keep at most SIZE, such as 500M or 10G; 0 empties it",
      },
      {
        name: "older-than",
        value: "AGE",
        help: "remove what was last used over AGE ago, such as 30d",
      },
      { name: "dry-run", help: "list what would go, and remove nothing" },
      { name: "force", help: "also remove what was added to a project and never pushed" },
    ],
    example: "conta cache prune --max-size 10G --older-than 30d",
    load: async () => (await import("./commands/cache.ts")).prune,
  }],

  "Publish a store": [{
    name: "init",
    operands: ["<shard>", "<url-template>"],
    summary: "start an index repository here, or add a shard to it",
    details:
      "The template is where the checkout's data/ will be hosted, with {sha1} for the file name.",
    example: "conta init models 'https://example.org/models/data/{sha1}'",
    load: async () => (await import("./commands/init.ts")).init,
  }, {
    name: "ingest",
    operands: ["<shard>", "<checkout>", "<file|folder>..."],
    summary: "copy files into a shard's checkout and index them",
    options: [
      NO_GZIP,
      { name: "zstd", help: "also make zstd companions, which conta prefers" },
      { name: "pins", value: "FILE", help: "add or update their lines in this pin list" },
      ALLOW_SECRETS,
    ],
    example: "conta ingest models ../models-data scenes/",
    load: async () => (await import("./commands/ingest.ts")).ingest,
  }, {
    name: "scan",
    operands: ["<shard>", "<checkout>"],
    summary: "verify and index every blob in a checkout",
    example: "conta scan models ../models-data",
    load: async () => (await import("./commands/scan.ts")).scan,
  }, {
    name: "build",
    operands: [],
    summary: "generate the index from its sources",
    example: "conta -C my-index build",
    load: async () => (await import("./commands/build.ts")).build,
  }, {
    name: "check",
    operands: [],
    summary: "check the sources, and that the index matches them",
    options: [
      {
        name: "base",
        value: "GITREV",
        help: "fail if anything that GITREV had was removed or changed",
      },
      { name: "remote", help: "confirm that each copy is on its host" },
    ],
    example: "conta check --base origin/main --remote",
    load: async () => (await import("./commands/check.ts")).check,
  }, {
    name: "site",
    operands: ["<folder>"],
    summary: "write the explorer website, with the index",
    options: [{ name: "with-blobs", help: "put the files of local shards into the site too" }],
    example: "conta site _site",
    load: async () => (await import("./commands/site.ts")).site,
  }, {
    name: "upload",
    operands: ["<folder>", "<location>"],
    summary: "send a checkout, object repository, vault or site to its host",
    details: `${LOCATION} Only what it lacks is sent.`,
    options: [
      { name: "dry-run", help: "list what would be sent, and send nothing" },
      { ...KEY_FILE, help: "for a vault: also check the host's ref, with this key" },
    ],
    example: "conta upload ../models-data s3://my-bucket/models",
    load: async () => (await import("./commands/upload.ts")).upload,
  }],

  "Folders and executables": [{
    name: "object hash",
    operands: ["<path>"],
    summary: "print the ObjectHash of a file or folder",
    example: "conta object hash dataset/",
    load: async () => (await import("./commands/object.ts")).hash,
  }, {
    name: "object put",
    operands: ["<repository>", "<path>"],
    summary: "add a file or folder to an object repository",
    details:
      "The repository is a folder, an http(s):// URL or s3://bucket/prefix, as in CONTA_OBJECTS.",
    options: [ALLOW_SECRETS],
    example: "conta object put ../objects dataset/",
    load: async () => (await import("./commands/object.ts")).put,
  }],

  "Private, versioned folders": [{
    name: "pack keygen",
    operands: ["<keyfile>"],
    summary: "make a vault's read key and a signing key",
    example: "conta pack keygen vault.key",
    load: async () => (await import("./commands/pack_write.ts")).keygen,
  }, {
    name: "pack push",
    operands: ["<vault>", "<folder>"],
    summary: "commit a folder to a local vault",
    options: [
      KEY_FILE,
      { name: "message", short: "m", value: "TEXT", help: "describe the commit" },
      { name: "force", help: "replace the vault's files, even if others have pushed since" },
      SIGNER,
    ],
    example: 'conta pack push --key-file vault.key vault/ data/ -m "week 41"',
    load: async () => (await import("./commands/pack_write.ts")).push,
  }, {
    name: "pack compact",
    operands: ["<vault>"],
    summary: "write a new snapshot and archive the older packs",
    options: [KEY_FILE, SIGNER],
    example: "conta pack compact --key-file vault.key vault/",
    load: async () => (await import("./commands/pack_write.ts")).compact,
  }, {
    name: "pack ls",
    operands: ["<vault>", "[FOLDER]"],
    summary: "list a folder, with the totals of its subfolders",
    options: [...PACK_READ, json("the listing")],
    example: `conta pack ls ${VAULT} raw/c09`,
    load: async () => (await import("./commands/pack_read.ts")).ls,
  }, {
    name: "pack cat",
    operands: ["<vault>", "<path>"],
    summary: "write one file to stdout",
    options: [...PACK_READ, OUTPUT],
    example: `conta pack cat ${VAULT} raw/c09/meta.json`,
    load: async () => (await import("./commands/pack_read.ts")).cat,
  }, {
    name: "pack checkout",
    operands: ["<vault>", "<dest>", "[FOLDER]"],
    summary: "write or update a copy of the vault, or of one folder",
    options: PACK_READ,
    example: `conta pack checkout ${VAULT} c09/ raw/c09`,
    load: async () => (await import("./commands/pack_read.ts")).checkout,
  }, {
    name: "pack log",
    operands: ["<vault>", "[PATH]"],
    summary: "show the commits and their changes, newest first",
    options: [
      ...PACK_READ,
      { name: "oneline", help: "print only the commit ids" },
      json("the commits"),
    ],
    example: `conta pack log ${VAULT} raw/c09/meta.json`,
    load: async () => (await import("./commands/pack_read.ts")).log,
  }, {
    name: "pack paths",
    operands: ["<vault>", "<blob-id>"],
    summary: "list the paths that hold a blob",
    options: [...PACK_READ, json("the paths")],
    example: `conta pack paths ${VAULT} obj-cas-imm-${HASH}`,
    load: async () => (await import("./commands/pack_read.ts")).paths,
  }, {
    name: "pack verify",
    operands: ["<vault>"],
    summary: "check every pack, index, object and signature",
    options: PACK_READ,
    example: `conta pack verify ${VAULT}`,
    load: async () => (await import("./commands/pack_read.ts")).verify,
  }],

  "Shell": [{
    name: "completions",
    operands: ["<bash|zsh|fish>"],
    summary: "print a completion script",
    example: "source <(conta completions bash)",
    async load() {
      const { completions } = await import("./commands/completions.ts");
      return (call) => completions(call, COMMANDS);
    },
  }],
};

export const COMMANDS: Command[] = Object.values(SECTIONS).flat();

export const ALL_COMMANDS: Command[] = [...COMMANDS, ...UNLISTED_COMMANDS];
