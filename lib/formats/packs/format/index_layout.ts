// The fixed start of an index pack: a local header, the name, the magic and the envelope's length.
import { LOCAL_HEADER_BYTES } from "./zip.ts";

export const HEADER_MEMBER = "index/header";
export const MAGIC = Buffer.from("SGIX\0\x01\0\0");
export const MAGIC_AT = LOCAL_HEADER_BYTES + HEADER_MEMBER.length;
export const ENVELOPE_AT = MAGIC_AT + MAGIC.length + 4;

/** The header member is padded to a multiple of this. */
export const HEADER_STEP = 16 * 1024;
export const HEADER_LIMIT = 64 * 1024 * 1024;
export const MEMBER_LIMIT = 256 * 1024 * 1024;
