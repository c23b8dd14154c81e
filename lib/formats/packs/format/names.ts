// The names of objects, packs and files in a vault.
import { sha256Hex } from "../../../streams/digests.ts";

export const ID_PREFIX = "obj-cas-imm-";
export const OBJECT_ID = /^obj-cas-imm-[0-9a-f]{12}(?:[0-9a-f]{20})?$/;
export const DATA_MEMBER_PREFIX = "bare/data/";

/** The format has no chunks, so a file is held in memory whole. */
export const FILE_LIMIT = 256 * 1024 * 1024;

/** Where a checkout keeps its record. No vault file may take the name. */
export const CHECKOUT_STATE = ".conta-checkout.json";

export type PackFolder = "commits" | "snapshots" | "archive";

export interface PackName {
  isIndex: boolean;
  folder: PackFolder;
  epoch: number;
  commit: string;
  size: number;
}

/** A format 2 id. */
export async function objectId(envelope: Uint8Array<ArrayBuffer>): Promise<string> {
  return ID_PREFIX + (await sha256Hex(envelope)).slice(0, 32);
}

/** Ids of both widths may stand in one vault; each is checked at its own. */
export async function hasId(envelope: Uint8Array<ArrayBuffer>, id: string): Promise<boolean> {
  return (await objectId(envelope)).startsWith(id);
}

export function packFileName({ epoch, commit, size }: PackName): string {
  return `${String(epoch).padStart(10, "0")}__${commit}__${size}.zip`;
}

export function packPath(pack: PackName): string {
  return `bare/packs/${pack.isIndex ? "indexes/" : ""}${pack.folder}/${packFileName(pack)}`;
}

export function parsePackPath(path: string): PackName | undefined {
  const [, indexes, name, epoch, commit, size] =
    /^bare\/packs\/(indexes\/)?(\w+)\/(\d{10})__(obj-cas-imm-[0-9a-f]{12,32})__([1-9]\d{0,14})\.zip$/
      .exec(path) ?? [];
  const folder = (["commits", "snapshots", "archive"] as const).find((each) => each === name);
  return folder &&
    { isIndex: indexes !== undefined, folder, epoch: Number(epoch), commit, size: Number(size) };
}

export function childPath(folder: string, name: string): string {
  return folder ? `${folder}/${name}` : name;
}

/** The folder and the name. */
export function splitPath(path: string): [string, string] {
  const slash = path.lastIndexOf("/");
  return [path.slice(0, Math.max(0, slash)), path.slice(slash + 1)];
}

export function isWithin(path: string, folder: string): boolean {
  return folder === "" || path === folder || path.startsWith(`${folder}/`);
}

export function blobShard(blobId: string): string {
  return blobId.slice(ID_PREFIX.length, ID_PREFIX.length + 2);
}

export async function pathShard(path: string): Promise<string> {
  return (await sha256Hex(path)).slice(0, 2);
}
