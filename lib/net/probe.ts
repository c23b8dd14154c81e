import { contentLength } from "./headers.ts";
import { discard, type Reply, type Transport } from "./transport.ts";

/** Asks for a file's headers alone. The reply is already disposed. */
export async function probe(transport: Transport, url: URL): Promise<Reply> {
  const head = await transport({ url, method: "HEAD" });
  await discard(head);
  // Some hosts refuse HEAD, sign their redirects for GET alone, or give no length or a false 0.
  const isDoubtful = [403, 405, 501].includes(head.status) ||
    (head.status === 200 && !contentLength(head));
  if (!isDoubtful) return head;

  let reply = await transport({ url, headers: { range: "bytes=0-0" } });
  await discard(reply);
  // An empty file has no first byte.
  if (reply.status === 416) await discard(reply = await transport({ url }));
  return reply;
}

export function isPresent({ status }: Reply): boolean {
  return status === 200 || status === 206;
}
