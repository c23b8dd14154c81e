// Ways to read verified content. Each fails if the file is edited under it.
import type { Content } from "../disk/open_file.ts";

async function* chunksOf({ file, gzipped, inflated }: Content): AsyncGenerator<Uint8Array> {
  if (inflated) return yield* inflated;
  const chunks = gzipped
    ? (await import("../streams/zlib.ts")).gunzip(file.chunks())
    : file.chunks();
  for await (const chunk of chunks) {
    file.assertUnchanged();
    yield chunk;
  }
  file.assertUnchanged();
}

/** `write` must be done with each chunk when it returns. */
export async function pour(content: Content, write: (chunk: Uint8Array) => void): Promise<void> {
  for await (const chunk of chunksOf(content)) write(chunk);
}

/** Takes over `content`, which is closed when the stream ends or is cancelled. */
export function streamOf(content: Content): ReadableStream<Uint8Array> {
  const chunks = chunksOf(content);
  return new ReadableStream({
    async pull(controller) {
      using scope = new DisposableStack();
      scope.use(content);
      const next = await chunks.next();
      if (next.done) return controller.close();
      scope.move();
      controller.enqueue(new Uint8Array(next.value));
    },
    async cancel() {
      using _content = content;
      await chunks.return(undefined);
    },
  }, { highWaterMark: 0 });
}
