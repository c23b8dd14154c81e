// Ways to read verified content. Each fails if the file is edited under it.
import type { Bytes } from "../bytes/streams.ts";
import { breathe } from "../concurrency.ts";
import type { Content } from "../disk/open_file.ts";

const COPY_BYTES = 1024 * 1024;

/** Takes over `content`, which is closed when the stream ends or is cancelled. */
export function streamOf(content: Content): Bytes {
  const chunks = chunksOf(content);
  return new ReadableStream({
    async pull(controller) {
      using scope = new DisposableStack();
      scope.use(content);
      const next = await chunks.next();
      if (next.done) return controller.close();
      scope.move();
      controller.enqueue(next.value);
    },
    async cancel() {
      using _content = content;
      await chunks.return(undefined);
    },
  }, { highWaterMark: 0 });
}

async function* chunksOf({ file, gzipped }: Content): AsyncGenerator<Uint8Array> {
  const chunks = gzipped ? (await import("../bytes/zlib.ts")).gunzip(file.stream()) : file.chunks();
  for await (const chunk of chunks) {
    file.assertUnchanged();
    yield chunk;
  }
  file.assertUnchanged();
}

/** `write` must be done with each chunk when it returns: the buffer is used again. */
export async function pour(content: Content, write: (chunk: Uint8Array) => void): Promise<void> {
  const { file, gzipped } = content;
  if (gzipped) {
    for await (const chunk of chunksOf(content)) write(chunk);
    return;
  }
  const buffer = new Uint8Array(Math.min(COPY_BYTES, file.stats.size));
  for (let position = 0; position < file.stats.size;) {
    const count = file.readInto(buffer, position);
    file.assertUnchanged();
    if (count === 0) throw file.changed();
    write(buffer.subarray(0, count));
    position += count;
    await breathe();
  }
}
