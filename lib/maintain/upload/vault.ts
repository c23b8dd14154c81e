// A vault goes up as packs, manifest, ref. Whoever replaces the manifest has won the right to move
// the ref, because the manifest names the head and its history in the clear.
import { createHash } from "node:crypto";
import { join } from "node:path";
import { ContaError, DataError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import type { Cipher } from "../../formats/packs/format/cipher.ts";
import { decode, Manifest, Ref } from "../../formats/packs/format/schemas.ts";
import { type Parcel, parcelOf } from "../../backends/send.ts";
import type { ByteStream } from "../../streams/bytes.ts";
import type { Digests } from "../../streams/digests.ts";
import { hashStream } from "../../streams/tee.ts";
import { BINARY_TYPE, JSON_TYPE, type LocalFiles, type Plan, type Write, writeOf } from "./plan.ts";

const MANIFEST = "manifest.json";

/** With `cipher`, the store's ref is checked too, and not only its manifest. */
export function planVault(files: LocalFiles, cipher: Cipher | undefined): Plan | undefined {
  if (files.matching(/(^|\/)bare\/refs\//).length === 0) return undefined;
  const manifestFile = writeOf(MANIFEST, files.read(MANIFEST), JSON_TYPE);
  const ours = decode(Manifest, manifestFile.bytes, quote(join(files.folder, MANIFEST)));
  const prefix = ours.layout === "api-path" ? `api/vault/read/${ours.vault_id}/` : "";
  const key = cipher?.vaultId === ours.vault_id ? cipher : undefined;

  const parcels: Parcel[] = [];
  const [refs, others]: Write[][] = [[], []];
  for (const { file_id, sha256 } of ours.objects.filter(({ file_id }) => /^bare\//.test(file_id))) {
    const name = prefix + file_id;
    const path = join(files.folder, name);
    const check = (found: string): void => {
      if (found !== sha256) throw new DataError("it is not the file that manifest.json lists");
    };
    if (!/^bare\/(refs|indexes)\//.test(file_id)) {
      const type = name.endsWith(".zip") ? "application/zip" : BINARY_TYPE;
      const measure = (bytes: ByteStream): Promise<Digests> =>
        hashStream(bytes, { sha256Only: true });
      parcels.push(
        parcelOf(name, path, type, async (bytes) => check((await measure(bytes)).sha256)),
      );
      continue;
    }
    const bytes = files.read(name);
    if (createHash("sha256").update(bytes).digest("hex") !== sha256) {
      throw new ContaError(
        `${
          quote(path)
        } is not the file that manifest.json lists. If a push was cut short, run it again.`,
      );
    }
    (file_id.startsWith("bare/refs/") ? refs : others).push(writeOf(name, bytes, BINARY_TYPE));
  }

  return {
    parcels,
    // The manifest is read last, so that its check covers whoever wrote the others.
    mutable: [...refs, ...others, manifestFile].map(({ name }) => name),
    async writes(seen) {
      const stored = seen.get(MANIFEST);
      const theirs = stored && decode(Manifest, stored.bytes, `the store's ${MANIFEST}`);
      if (theirs && theirs.vault_id !== ours.vault_id) {
        throw new ContaError("the store holds another vault: name another location");
      }
      if (theirs) requireAncestor(theirs.commits.at(0), ours);
      for (const { name, bytes } of refs) {
        const ref = seen.get(name);
        if (!ref || ref.bytes.equals(bytes)) continue;
        const what = "the store's ref";
        if (key) {
          requireAncestor(decode(Ref, await key.open(ref.bytes, what), what).commit_id, ours);
        } else if (!theirs) requireAncestor(undefined, ours);
      }
      return [manifestFile, ...others, ...refs];
    },
  };
}

function requireAncestor(head: string | undefined, ours: Manifest): void {
  if (head === undefined) {
    throw new ContaError(
      "the store has a head that no manifest names: give --key-file to check it",
    );
  }
  if (ours.commits.includes(head)) return;
  throw new ContaError(
    `this vault's head does not descend from the store's, ${head}, so that commit would be lost. ` +
      `Get the newest copy of the vault's folder, push your changes to that, and upload it.`,
  );
}
