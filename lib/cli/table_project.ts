// The commands of a project, as part of the table in table.ts.
import type { Command } from "./command.ts";
import { ALLOW_HTML, ALLOW_SECRETS, json, KEEP_QUERY, LOCATION } from "./table_options.ts";

export const PROJECT_COMMANDS: Command[] = [{
  name: "add",
  operands: ["[PATH|PATTERN]..."],
  summary: "pin what is new or changed, and unpin what is gone",
  details: "With no operand, it looks in all the project's folders, and for all its patterns.\n" +
    "A pattern, in quotes as '*.pt', is for files among source code. A URL needs -o.",
  options: [
    { name: "dry-run", help: "list what would be pinned and unpinned, and change nothing" },
    { name: "allow-ignored", help: "also pin files that git's ignore rules single out" },
    {
      name: "output",
      short: "o",
      value: "PATH",
      help: "download the URL to PATH, and pin it with its source",
    },
    { name: "sha256", value: "HASH", help: "require this content of the URL" },
    KEEP_QUERY,
    ALLOW_HTML,
    ALLOW_SECRETS,
  ],
  example: "conta add data models",
  load: async () => (await import("./commands/add.ts")).add,
}, {
  name: "status",
  operands: ["[PATH]..."],
  summary: "show modified, new, missing and unpushed files",
  options: [
    json("the groups"),
    { name: "remote", help: "ask the store what it lacks" },
    { name: "check", help: "exit with status 1 if it shows anything" },
  ],
  example: "conta status",
  load: async () => (await import("./commands/status.ts")).status,
}, {
  name: "diff",
  operands: ["[REV]", "[REV]"],
  summary: "show which files were added, removed, changed or renamed",
  details: "With fewer than two revisions, it compares HEAD or that one with the working tree.",
  options: [json("the changes")],
  example: "conta diff main...HEAD",
  load: async () => (await import("./commands/diff.ts")).diff,
}, {
  name: "log",
  operands: ["<path>"],
  summary: "show the commits that gave a file its versions",
  details: '"conta get COMMIT:PATH" prints one of them.',
  options: [json("the versions")],
  example: "conta log models/best.pt",
  load: async () => (await import("./commands/log.ts")).log,
}, {
  name: "restore",
  operands: ["<path>..."],
  summary: "discard an edit, or settle a conflict",
  details: "In a rebase, as in git, ours is the branch that you are rebasing onto.",
  options: [
    { name: "ours", help: "keep and pin the version that is here" },
    { name: "theirs", help: "take the version that git has brought" },
  ],
  example: "conta restore --theirs models/best.pt",
  load: async () => (await import("./commands/restore.ts")).restore,
}, {
  name: "push",
  operands: ["[PATH]..."],
  summary: "upload the pinned files that the store lacks",
  details:
    `With no path or option, it sends only what was added in this clone.\nWith a path, it reads the store's copy through, and replaces a damaged one.\n${LOCATION}`,
  options: [
    {
      name: "to",
      value: "LOCATION",
      help: "make a mirror of the present pins there, fetching first what is not here",
    },
    { name: "all", help: "send all that any ref's history pins, whoever added it" },
    {
      name: "skip-lost",
      help: "go on without earlier versions that cannot be had, now and in git's pushes",
    },
  ],
  example: "conta push --to /media/stick/conta",
  load: async () => (await import("./commands/push.ts")).push,
}, {
  name: "rm",
  operands: ["<path>..."],
  summary: "unpin files, and delete them",
  details: "One of the project's patterns stands for its pins, and leaves conta.toml.",
  options: [
    { name: "keep", help: "only unpin" },
    { name: "force", help: "also delete an edit, or the only copy" },
  ],
  example: "conta rm data/old",
  load: async () => (await import("./commands/rm.ts")).rm,
}, {
  name: "ls",
  operands: ["[PATH]..."],
  summary: "list the pins",
  options: [json("the pins"), {
    name: "long",
    short: "l",
    help: "show each one's size, where it is known, and its state",
  }, {
    name: "digest",
    help: "print one hash of them, for a CI cache key",
  }],
  example: "conta ls --digest",
  load: async () => (await import("./commands/ls.ts")).ls,
}, {
  name: "store add",
  operands: ["<location>"],
  summary: "name a place for the project's files",
  details: `${LOCATION} Stores are read in order, and push writes to the first.`,
  options: [
    { name: "endpoint", value: "URL", help: "the S3 endpoint, if it is not AWS" },
    { name: "region", value: "REGION", help: "the bucket's region" },
    { name: "profile", value: "NAME", help: "the AWS profile to use, where it exists" },
  ],
  example: "conta store add s3://team-data/conta",
  load: async () => (await import("./commands/store.ts")).add,
}, {
  name: "store list",
  operands: [],
  summary: "list the stores",
  example: "conta store list",
  load: async () => (await import("./commands/store.ts")).list,
}, {
  name: "store trust",
  operands: [],
  summary: "let this clone write to the stores that conta.toml now names",
  details: "It shows them. Their endpoints then also get your session token, or the profile named.",
  example: "conta store trust",
  load: async () => (await import("./commands/store.ts")).trust,
}, {
  name: "store remove",
  operands: ["<location>"],
  summary: "stop using a store",
  example: "conta store remove s3://team-data/conta",
  load: async () => (await import("./commands/store.ts")).remove,
}, {
  name: "hooks install",
  operands: [],
  summary: "have git sync, upload and merge the pins",
  example: "conta hooks install",
  load: async () => (await import("./commands/hooks.ts")).install,
}, {
  name: "hooks remove",
  operands: [],
  summary: "undo hooks install",
  example: "conta hooks remove",
  load: async () => (await import("./commands/hooks.ts")).remove,
}, {
  name: "import lfs",
  operands: [],
  summary: "turn git-lfs files into pins",
  details: "They leave git's index and .gitattributes. No history is rewritten.",
  options: [ALLOW_SECRETS],
  example: "conta import lfs",
  load: async () => (await import("./commands/import.ts")).lfs,
}, {
  name: "import pooch",
  operands: ["<registry>"],
  summary: "turn a pooch registry into pins with URLs",
  details: "Its names are taken as paths from the working directory.",
  options: [{
    name: "base-url",
    value: "URL",
    help: "where the files with no URL of their own are",
  }, KEEP_QUERY],
  example: "conta -C data import pooch ../registry.txt --base-url https://example.org/v1/",
  load: async () => (await import("./commands/import.ts")).pooch,
}];
