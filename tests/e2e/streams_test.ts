// The stream properties, on each runtime: their inflaters and zlib streams differ.
import { PROJECT, test, World } from "../support/world.ts";

for (
  const [runtime, command] of Object.entries({
    deno: `'${Deno.execPath()}' run -A`,
    bun: "npx -y bun@1.5.0",
  })
) {
  test(`[${runtime}] the codecs and the tee hold their properties`, ["npx"], async () => {
    using w = new World([]);
    await w.sh(`${command} tests/support/stream_properties.ts`, {
      cwd: PROJECT,
      env: Deno.env.toObject(),
    });
  });
}
