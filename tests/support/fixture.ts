import type { Host } from "./host.ts";
import type { World } from "./world.ts";

/** What is remembered of a host goes by its address, so the fixture's has a name that lasts. */
export const FIXTURE_HOST = "http://fixture.invalid";

/** Serves the world's folder at that address, by being the proxy. */
export function serveFixture(w: World): Host {
  const host = w.host();
  host.script = ({ path }) => {
    const file = path.slice(FIXTURE_HOST.length + 1);
    return w.exists(file) && { body: w.read(file) };
  };
  w.env.HTTP_PROXY = host.url;
  w.env.CONTA_INDEX = `${FIXTURE_HOST}/site/version/1/meta.json`;
  w.env.CONTA_OBJECTS = `${FIXTURE_HOST}/objects`;
  return host;
}
