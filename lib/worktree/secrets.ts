// The guard on a walk for publishing: no key, no credential, no file from outside the folder named.
import { lstatSync, realpathSync } from "node:fs";
import { basename, dirname, join, posix } from "node:path";
import { Findings } from "../base/findings.ts";
import { quote } from "../base/text.ts";
import { OpenFile } from "../disk/open_file.ts";
import { isInside, realPathIfAny, relativeName, withSlashes } from "../disk/paths.ts";
import type { Stats } from "../platform/native.ts";
import { IGNORE_FILE } from "./ignored.ts";
import { isGitFolderName } from "./names.ts";
import { quoteRaw, type RawName, rawName, requireText, systemPath } from "./raw_names.ts";
import type { WalkEntry } from "./walk.ts";

const CREDENTIAL_FOLDERS = /^\.(ssh|aws|azure|gnupg|kube|docker|password-store)$/i;
const CREDENTIAL_FILES = new RegExp(
  "^(\\.env.*|[._]netrc|\\.(git-credentials|npmrc|pypirc|pgpass|htpasswd|s3cfg|boto|cdsapirc|vault-token)" +
    "|rclone\\.conf|application_default_credentials\\.json|.*\\.(p12|pfx|jks|kdbx))$",
  "i",
);
/** Those whose names are innocent by themselves. */
const CREDENTIAL_PATHS =
  /(^|\/)(\.?huggingface\/(stored_)?tokens?|\.config\/(gcloud|gh)|\.dvc\/config\.local)$/i;

/** No key file is larger, and reading more would cost a second pass over the data. */
const KEY_FILE_BYTES = 128 * 1024;
/** A PEM header counts only with a body after it, so that text about keys passes. */
const KEY_TEXT =
  /-----BEGIN\s[A-Z0-9\s]{0,20}PRIVATE\sKEY(\sBLOCK)?-----[^]{0,300}?[A-Za-z0-9+/]{40}|PuTTY-User-Key-File-\d|AGE-SECRET-KEY-1[A-Z0-9]{50}|sgit_(private_read|rk1)_[0-9a-f]{64}|sgit_(private_vault|vk1)_\S+:[a-z0-9]{4}/;
/** The start of a key in DER, as hex: PKCS #8, PKCS #1 and SEC 1. */
const KEY_DER = /^30(..|81..|82....)(02010030..06|0201000282|02010104(20|30|42))/;

/** Gathers what must not be published, so that one run names it all. */
export class SecretGuard {
  readonly #findings = new Findings();

  /** With `allowed`, everything passes. */
  constructor(private readonly allowed: boolean) {}

  /** Whether the entry, from a walk of `root`, may be published. One that may not is noted. */
  check(entry: WalkEntry, root: string, followsLinks: boolean): boolean {
    if (this.allowed) return true;
    const isFollowed = followsLinks && entry.stats.isSymbolicLink();
    return this.#note(
      entry.full,
      secretAt(entry.full, entry.stats) ?? (isFollowed ? secretBehind(entry, root) : undefined),
    );
  }

  /** The same for a path that was named, which a shell's `*` may have done. */
  checkNamed(path: string): boolean {
    const real = this.allowed ? undefined : realPathIfAny(path);
    if (!real) return true;
    const stats = lstatSync(real);
    const within = withSlashes(path).split("/").slice(0, -1).find(isSecretFolder);
    const problem = within
      ? `lies in ${quote(within)}`
      : secretAt(rawName(real), stats) ?? secretName(path);
    return this.#note(rawName(path), problem);
  }

  /** The same for the file `name` of a project, and for each folder on the way to it. */
  checkBelow(root: string, name: string, stats: Stats): boolean {
    if (this.allowed) return true;
    for (let folder = posix.dirname(name); folder !== "."; folder = posix.dirname(folder)) {
      if (!this.#note(rawName(folder), secretName(folder))) return false;
    }
    return this.#note(rawName(name), secretAt(rawName(join(root, name)), stats));
  }

  throwIfAny(): void {
    this.#findings.throwIfAny(
      `Nothing was written. Leave those out, or list them in a ${IGNORE_FILE} file in the folder ` +
        `(as in .gitignore). If they are meant to be published, give --allow-secrets.`,
    );
  }

  #note(path: RawName, problem: string | undefined): boolean {
    if (problem) this.#findings.problems.add(`${quoteRaw(path)} ${problem}`);
    return !problem;
  }
}

function isSecretFolder(name: string): boolean {
  return isGitFolderName(name) || CREDENTIAL_FOLDERS.test(name);
}

function secretName(path: string): string | undefined {
  const name = basename(path);
  if (isGitFolderName(name)) return "is git's own, with the history and maybe logins";
  const isKnown = CREDENTIAL_FOLDERS.test(name) || CREDENTIAL_FILES.test(name) ||
    CREDENTIAL_PATHS.test(withSlashes(path));
  return isKnown ? "is a usual place for credentials" : undefined;
}

function secretAt(path: RawName, stats: Stats): string | undefined {
  const byName = secretName(path);
  if (byName || !stats.isFile() || stats.size > KEY_FILE_BYTES) return byName;
  using file = OpenFile.open(systemPath(path));
  return holdsPrivateKey(file.read(0, stats.size)) ? "holds a private key" : undefined;
}

function secretBehind({ full }: WalkEntry, root: string): string | undefined {
  const target = realPathIfAny(requireText(full));
  if (!target) return undefined;
  if (!isInside(target, root)) return "is a link that leaves the folder";
  const folders = relativeName(realpathSync(root), dirname(target)).split("/");
  const isSecret = folders.some(isSecretFolder) || secretAt(rawName(target), lstatSync(target));
  return isSecret ? "is a link to a key or to credentials" : undefined;
}

export function holdsPrivateKey(bytes: Buffer): boolean {
  if (KEY_DER.test(bytes.toString("hex", 0, 16))) return true;
  // Without its zeros, UTF-16 reads as ASCII.
  const text = bytes.toString("latin1");
  return KEY_TEXT.test(
    text.startsWith("\xff\xfe") || text.startsWith("\xfe\xff") ? text.replaceAll("\0", "") : text,
  );
}
