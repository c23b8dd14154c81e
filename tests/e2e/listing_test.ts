// Which of many files a bucket lacks is found by listing it, where the keys may do that.
import assert from "node:assert/strict";
import { sha256 } from "../support/blobs.ts";
import { Clone } from "../support/projects.ts";
import { bucket, Interceptor, s3Error, s3Request } from "../support/servers.ts";
import { e2e } from "../support/world.ts";

const S3 = ["weed", "curl"];
const LISTING = /^GET \/team-data\/\?list-type=2/;
const OF_ALL_OBJECTS = /^GET \/team-data\/\?list-type=2(?!.*max-keys).*o%2F/;

/** A project that has pushed `count` files as single objects, of which the bucket has since lost the seventh. */
async function pushed(w, count) {
  const { location, endpoint, url } = await bucket(w);
  const proxy = await Interceptor.start(w, endpoint);
  // Only the store's own settings lead to the server.
  delete w.env.AWS_ENDPOINT_URL;
  const project = new Clone(w, "project");
  for (let at = 0; at < count; at++) w.write(`project/data/${at}`, `file ${at}`);
  proxy.script = ({ method, target }) =>
    LISTING.test(`${method} ${target}`) && s3Error(403, "AccessDenied");
  await project.sh(
    `conta store add '${location}/a+b &c' --endpoint ${proxy.url}; conta add data; conta push`,
  );
  const lost = await s3Request(`${url}/a%2Bb%20%26c/o/${sha256("file 7")}`, "DELETE");
  assert.equal(lost.status, 204);
  proxy.requests.length = 0;
  proxy.script = () => {};
  return { project, proxy };
}

e2e("two pages of a listing answer for 1,100 files", async (w) => {
  const { project, proxy } = await pushed(w, 1100);
  assert.deepEqual(await project.status("--remote"), { unpushed: ["data/7"] });
  assert.deepEqual([proxy.seen(OF_ALL_OBJECTS).length, proxy.seen(/\/o\//).length], [2, 0]);
  assert.match((await project.ok("push")).err, /pushed 1 file /);
  assert.deepEqual(await project.status("--remote"), {});
}, S3);

e2e("a listing that is refused, wrong or endless changes no answer", async (w) => {
  const { project, proxy } = await pushed(w, 60);
  const page = (inner) => ({ status: 200, body: `<ListBucketResult>${inner}</ListBucketResult>` });
  const elsewhere = `<Contents><Key>other/o/${sha256("file 7")}</Key><Size>1</Size></Contents>`;
  for (
    const answer of [
      s3Error(403, "AccessDenied"),
      s3Error(501, "NotImplemented"),
      "cut",
      { status: 200, body: "<html>Welcome</html>" },
      { status: 200, body: "<ListBucketResult><IsTruncated>false</IsTruncated>" },
      page(`<IsTruncated>false</IsTruncated>${elsewhere}`),
      page("<IsTruncated>true</IsTruncated><NextContinuationToken>x</NextContinuationToken>"),
    ]
  ) {
    proxy.requests.length = 0;
    // A host that keeps failing to list the catalogues is an error, since that may pass.
    const spoilt = answer === "cut" ? OF_ALL_OBJECTS : LISTING;
    proxy.script = ({ method, target }) => spoilt.test(`${method} ${target}`) && answer;
    assert.deepEqual(await project.status("--remote"), { unpushed: ["data/7"] });
    assert.equal(proxy.seen(/^HEAD .*\/o\//).length, 60, JSON.stringify(answer));
  }
}, S3);
