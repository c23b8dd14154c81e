import { ContaError, UsageError } from "../../base/errors.ts";
import { counted, formatSize, formatTimestamp, printable, quote } from "../../base/text.ts";
import { childPath, ID_PREFIX, OBJECT_ID } from "../../formats/packs/format/names.ts";
import { byName } from "../../formats/packs/format/trees.ts";
import { checkout as checkOut } from "../../formats/packs/read/checkout.ts";
import { history, pathsOfBlob } from "../../formats/packs/read/queries.ts";
import { Revision, subfoldersOf } from "../../formats/packs/read/revision.ts";
import { Vault } from "../../formats/packs/read/vault.ts";
import { verifyVault } from "../../formats/packs/read/verify.ts";
import { Worktree } from "../../worktree/worktree.ts";
import type { Invocation } from "../command.ts";
import { namesAFile, refuseFolder, writeStream } from "../output.ts";
import { explained, keysOf, signersOf } from "../pack_access.ts";
import { alignColumns, printJson, printLines } from "../stdout.ts";

function withRevision(
  call: Invocation,
  use: (revision: Revision, vault: Vault) => Promise<void>,
  uncached = false,
): Promise<void> {
  return explained(async () => {
    const options = {
      signers: signersOf(call),
      uncached,
      allowsUnsigned: call.flag("allow-unsigned"),
    };
    const { cipher } = await keysOf(call);
    using vault = await Vault.open(
      call.services(),
      call.operands[0],
      cipher,
      options,
    );
    const commit = await vault.select(call.value("at"));
    try {
      await use(new Revision(vault, commit), vault);
    } finally {
      // The commit was accepted, whatever came of reading it.
      await vault.trust.save();
    }
  });
}

/** Takes `./a/`, `/a` and `a` alike. */
function vaultPath(text = ""): string {
  return text.split("/").filter((part) => part !== "" && part !== ".").join("/");
}

export function ls(call: Invocation): Promise<void> {
  return withRevision(call, async (revision) => {
    const folder = await revision.requireFolder(vaultPath(call.operands[1]));
    const folders = [];
    for (const child of await revision.folders(subfoldersOf(folder))) {
      const name = child.path.slice(child.path.lastIndexOf("/") + 1);
      folders.push({
        name,
        path: child.path,
        tree_id: child.treeId,
        totals: await revision.totalsOf(child),
      });
    }
    const files = byName(folder.files).map(([name, file]) => ({
      name,
      path: childPath(folder.path, name),
      ...file,
    }));
    const totals = await revision.totalsOf(folder);
    if (call.flag("json")) {
      return printJson({
        commit_id: revision.commit.id,
        path: folder.path,
        tree_id: folder.treeId,
        totals,
        folders,
        files,
      });
    }
    printLines(alignColumns([
      ...folders.map((
        { name, totals },
      ) => [formatSize(totals.bytes), counted(totals.files, "file"), `${printable(name)}/`]),
      ...files.map(({ name, size }) => [formatSize(size), "", printable(name)]),
      [
        formatSize(totals.bytes),
        counted(totals.files, "file"),
        `in all, with ${counted(totals.folders, "folder")}`,
      ],
    ], [0, 1]));
  });
}

export function cat(call: Invocation): Promise<void> {
  return withRevision(call, async (revision) => {
    const file = await revision.requireFile(vaultPath(call.operands[1]));
    const output = call.value("output");
    await revision.source.contents.eachFile([file], async (_file, content) => {
      if (!namesAFile(output)) return await writeStream(ReadableStream.from([content]), output);
      refuseFolder(output);
      const worktree = new Worktree({ digestsOf: (old) => old.hash(), isUnchanged: () => false }, {
        force: "files",
      });
      await worktree.writeFile(output, (staged) => staged.write(content));
    });
  });
}

export function checkout(call: Invocation): Promise<void> {
  return withRevision(call, async (revision, { cipher }) => {
    const [, dest, folder] = call.operands;
    const { written, removed } = await checkOut(
      revision,
      cipher.vaultId,
      vaultPath(folder),
      dest,
      call.reporter,
    );
    if (written + removed > 0) {
      call.reporter.note(
        `wrote ${counted(written, "file")} and removed ${removed}, for ${revision.commit.id}`,
      );
    }
  });
}

export function log(call: Invocation): Promise<void> {
  if (call.flag("oneline") && call.flag("json")) {
    throw new UsageError("give --oneline or --json, not both");
  }
  return withRevision(call, async (revision, { cipher }) => {
    const path = vaultPath(call.operands[1]);
    const entries = [];
    for await (const { commit, changes } of history(revision, path, !call.flag("oneline"))) {
      const { id: commit_id, parents, generation, timestamp_ms, tree_id, message_enc } = commit;
      const message = message_enc
        ? await cipher.openText(message_enc, `the message of ${commit_id}`)
        : null;
      entries.push({ commit_id, parents, generation, timestamp_ms, tree_id, message, changes });
    }
    if (entries.length === 0) {
      throw new ContaError(`no commit has touched ${quote(path)}: see "conta pack ls"`);
    }
    if (call.flag("json")) return printJson(entries);
    printLines(
      entries.flatMap(({ commit_id, timestamp_ms, message, changes }) =>
        call.flag("oneline") ? [commit_id] : [
          `${commit_id}  ${formatTimestamp(timestamp_ms)}  ${printable(message ?? "")}`.trimEnd(),
          ...changes.map((change) => `  ${change.op} ${printable(change.path)}`),
        ]
      ),
    );
  });
}

export function paths(call: Invocation): Promise<void> {
  const blobId = ID_PREFIX + call.operands[1].toLowerCase().replace(ID_PREFIX, "");
  if (!OBJECT_ID.test(blobId)) {
    throw new UsageError(
      `${quote(call.operands[1])} is not a blob id: "conta pack ls --json" shows them`,
    );
  }
  return withRevision(call, async (revision) => {
    const found = await pathsOfBlob(revision, blobId);
    if (call.flag("json")) printJson(found);
    else printLines(found.map(printable));
  });
}

export function verify(call: Invocation): Promise<void> {
  return withRevision(call, async ({ commit }, vault) => {
    const { commits, packs } = await verifyVault(vault, commit, call.reporter);
    call.reporter.note(
      `verified ${counted(commits, "commit")} in ${counted(packs, "pack")}, up to ${commit.id}`,
    );
  }, true);
}
