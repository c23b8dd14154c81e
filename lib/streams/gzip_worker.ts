// Compresses chunks up to a null. It posts the gzip bytes, "more" for each chunk, and "done".
import { type Bytes, release } from "./streams.ts";
import { createCompanionGzip, throughEngine } from "./zlib.ts";

// Typed by hand, because the rest of the program is checked against a window's globals.
declare const self: {
  onmessage: (event: { data: Uint8Array | null }) => void;
  postMessage(message: Uint8Array | "more" | "done", transfer?: ArrayBuffer[]): void;
};

async function* incoming(): Bytes {
  while (true) {
    const chunk = await new Promise<Uint8Array | null>((resolve) => {
      self.onmessage = ({ data }) => resolve(data);
      self.postMessage("more");
    });
    if (!chunk) return;
    yield chunk;
    release(chunk);
  }
}

for await (const chunk of throughEngine(incoming(), createCompanionGzip(), "gzip")) {
  const copy = new Uint8Array(chunk);
  self.postMessage(copy, [copy.buffer]);
}
self.postMessage("done");
