// What the first release stored opens whole. tests/fixtures/make_release_1.ts made the archive.
import assert from "node:assert/strict";
import { sha256 } from "../support/blobs.ts";
import { FIXTURE_HOST, serveFixture } from "../support/fixture.ts";
import { e2e, PROJECT } from "../support/world.ts";

async function unpack(w) {
  await w.sh(`tar -xzpf '${PROJECT}/tests/fixtures/release_1.tar.gz'`);
  serveFixture(w);
  return w.text("files/numbers");
}

e2e("a cache of the first release serves its blobs, objects and URLs offline", async (w) => {
  const numbers = await unpack(w);
  w.env.CONTA_OFFLINE = "1";
  await w.sh(
    `conta cache verify; rm -r synced/files; conta -C synced sync; diff -r files synced/files
    conta get $(cat object.txt) -o tree; diff -r files tree; test -x tree/sub/run`,
  );
  assert.equal((await w.ok(`fetch ${FIXTURE_HOST}/files/numbers -o -`)).out, numbers);
  assert.match((await w.ok("search numbers")).out, /cached/);
});

e2e("a store of the first release is read, checked and extended", async (w) => {
  const numbers = await unpack(w);
  const before = w.contents("index");
  await w.sh(
    "rm -r cache; conta -C index check --remote; conta -C index scan main ../store; conta path $(cat object.txt)",
  );
  assert.deepEqual(w.contents("index"), before);
  assert.equal((await w.ok(`get ${sha256(numbers)}`, { env: { CONTA_OBJECTS: "" } })).out, numbers);
  await w.sh(
    "cd index; echo new > new; conta ingest --pins conta.sha256 main ../store new; conta site ../site; conta sync --check",
  );
});

e2e(
  "a vault and checkout of the first release go on, and its signers are remembered",
  async (w) => {
    await unpack(w);
    const pack = (verb) => `conta pack ${verb} --key-file vault.key`;
    await w.sh(
      `${
        pack("verify")
      } ${FIXTURE_HOST}/vault; echo mine > checkout/sub/run; echo more >> files/numbers
    ${pack("push")} vault files; ${pack("checkout")} ${FIXTURE_HOST}/vault checkout; ${
        pack("push")
      } vault checkout`,
    );
    assert.equal(w.text("checkout/numbers"), w.text("files/numbers"));
    assert.equal((await w.ok("pack cat --key-file vault.key vault sub/run")).out, "mine\n");

    w.remove("cache");
    await unpack(w);
    await w.sh(`rm -r vault; conta pack keygen other.key > /dev/null
    { head -n 1 vault.key; tail -n +2 other.key; } > mixed.key
    CONTA_CACHE=elsewhere conta pack push --key-file mixed.key vault files`);

    await w.fails(
      `pack ls --key-file vault.key ${FIXTURE_HOST}/vault`,
      1,
      /a new signer at this address/,
    );
  },
);
