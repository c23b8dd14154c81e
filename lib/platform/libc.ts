import { system } from "./mod.ts";

/** Where the C library is, how it gives out `errno`, and the value of EAGAIN. */
export const LIBC = system === "darwin"
  ? { path: "libSystem.B.dylib", errno: "__error", wouldBlock: 35 }
  : { path: "libc.so.6", errno: "__errno_location", wouldBlock: 11 };
