// For real servers that the tests start on loopback.
import { until } from "./world.ts";

export function freePort(): number {
  using listener = Deno.listen({ hostname: "127.0.0.1", port: 0 });
  return listener.addr.port;
}

export function listening(port: number): Promise<void> {
  const answers = (): Promise<boolean> =>
    Deno.connect({ hostname: "127.0.0.1", port }).then(
      (connection) => (connection.close(), true),
      () => false,
    );
  return until(answers, `a server on port ${port}`);
}
