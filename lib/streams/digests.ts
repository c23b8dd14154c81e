/** What conta knows a file by. The digests are lowercase hex. */
export interface Digests {
  sha1: string;
  sha256: string;
  size: number;
}

/** The SHA-256 of something small that is already in memory. */
export async function sha256Hex(data: string | Uint8Array<ArrayBuffer>): Promise<string> {
  const bytes = typeof data === "string" ? new TextEncoder().encode(data) : data;
  return new Uint8Array(await crypto.subtle.digest("SHA-256", bytes)).toHex();
}

/** Git leaves such a stub in place of a large file when LFS is not installed. */
export function isLfsPointer(start: Uint8Array): boolean {
  return new TextDecoder().decode(start.subarray(0, 32)).startsWith("version https://git-lfs");
}
