// What a folder's last push found in its files. It is kept encrypted, as all of a vault in the cache is.
import { ContaError, ignore } from "../../../base/errors.ts";
import { readStampFile, Stamps, writeStampFile } from "../../../disk/stamps.ts";
import { type Cipher, utf8 } from "../format/cipher.ts";

export async function loadStamps(path: string, cipher: Cipher): Promise<Stamps> {
  const sealed = readStampFile(path);
  const plain = sealed && await cipher.open(sealed, "the stamps").catch(ignore(ContaError));
  return new Stamps(new TextDecoder().decode(plain));
}

export async function saveStamps(
  path: string,
  cipher: Cipher,
  stamps: Stamps,
  isWanted: (name: string) => boolean,
): Promise<void> {
  if (!stamps.hasChanged) return;
  await writeStampFile(path, await cipher.seal(utf8(stamps.format(isWanted))));
}
