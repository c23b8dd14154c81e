// The parsers and serialisers of a project, and of the files that hold credentials.
import assert from "node:assert/strict";
import * as fc from "fast-check";
import { ContaError } from "../../lib/base/errors.ts";
import { compareCodePoints, shellWord } from "../../lib/base/text.ts";
import { parseUrl } from "../../lib/net/location.ts";
import { parseNetrc } from "../../lib/net/netrc.ts";
import { httpUrlOf } from "../../lib/net/s3/address.ts";
import { parseSections } from "../../lib/net/s3/profiles.ts";
import { withIgnored } from "../../lib/project/git/gitignore.ts";
import { parseRegistry } from "../../lib/project/import/pooch.ts";
import { mergeLists } from "../../lib/project/pins/merge.ts";
import { projectNameProblem } from "../../lib/project/pins/names.ts";
import { PinDocument } from "../../lib/project/pins/document.ts";
import { parseSettings } from "../../lib/project/pins/settings.ts";
import { withList, withoutStore, withStore } from "../../lib/project/pins/settings_edit.ts";
import { anyText, covers, hex, holds, mutated, verdictOf } from "../support/properties.ts";
import { test, World } from "../support/world.ts";

const name = anyText.map((text) => text.replace(/[/\0]/g, "")).filter((text) =>
  !projectNameProblem(text)
);
const reference = fc.record({ kind: fc.constantFrom("sha256", "object"), hex: hex(64) }, {
  noNullPrototype: true,
});
const hashes = (document) =>
  new Map([...document.pins].map(([path, pin]) => [path, pin.reference.hex]).sort());

function listOf(pins) {
  const document = new PinDocument();
  for (const [path, hex] of pins) document.set(path, { kind: "sha256", hex });
  return document.format();
}

test("a project's list gives back any name, source and comment, in order", [], () =>
  holds(
    fc.uniqueArray(
      fc.tuple(name, reference, fc.constantFrom(undefined, "https://a.test/x"), fc.boolean()),
      { selector: ([path]) => path },
    ),
    (pins) => {
      const document = new PinDocument();
      document.header = ["# top", ""];
      for (const [path, reference, url, isNoted] of pins) {
        document.pins.set(path, { reference, url, comments: isNoted ? ["# note"] : [] });
      }
      const read = PinDocument.parse(document.format());
      assert.deepEqual(read.pins, document.pins);
      assert.deepEqual([...read.pins.keys()], pins.map(([path]) => path).sort(compareCodePoints));
      assert.equal(read.format(), document.format());
    },
  ));

test(
  "a merge takes each path from the side that changed it, and conflicts only where both did",
  [],
  () => {
    const side = fc.array(
      fc.tuple(
        fc.constantFrom(..."abc"),
        fc.constantFrom(..."123").map((digit) => digit.repeat(64)),
      ),
      { maxLength: 4 },
    )
      .map((pairs) => new Map(pairs));
    return covers(["clean", "conflict"], fc.tuple(side, side, side), ([base, ours, theirs]) => {
      const merged = mergeLists(...[base, ours, theirs].map(listOf));
      const [text, conflicts] = [merged.format(), [...merged.conflicts.keys()]];
      const changed = (pins, path) => pins.get(path) !== base.get(path);
      const both = [..."abc"].filter((path) =>
        changed(ours, path) && changed(theirs, path) && ours.get(path) !== theirs.get(path)
      );
      assert.deepEqual(conflicts.sort(), both);
      if (both.length > 0) {
        return assert.throws(() => PinDocument.parse(text), /conflict markers/) ?? "conflict";
      }
      const expected = [..."abc"].map((
        path,
      ) => [path, (changed(ours, path) ? ours : theirs).get(path)]);
      assert.deepEqual(
        hashes(PinDocument.parse(text)),
        new Map(expected.filter(([, hash]) => hash)),
      );
      return "clean";
    });
  },
);

test("edits of conta.toml give the folders and stores asked for, and keep its comments", [], () => {
  const start = fc.constantFrom(
    "# c",
    "folders = [] # c\n",
    'folders = [ # c\r\n  "a" , \'b\' # "x"\r\n]\r\n',
    '# c\n[[store]]\nurl = "s"',
  );
  const folders = fc.uniqueArray(
    fc.oneof(name.filter((text) => !text.includes("\\")), fc.constantFrom("a", "b")),
  );
  return holds(fc.tuple(start, folders, folders), ([text, first, second]) => {
    const before = parseSettings(text, "/").stores.length;
    const edited = withList(
      withStore(withList(text, "folders", first), { url: "s3://b/a#b" }),
      "folders",
      second,
    );
    const settings = parseSettings(edited, "/");
    assert.deepEqual(settings.folders.sort(), second.toSorted());
    assert.equal(settings.stores[before].url.href, "s3://b/a%23b");
    assert.equal(parseSettings(withoutStore(edited, before), "/").stores.length, before);
    assert.ok(edited.includes("# c"));
  });
});

test("a damaged conta.toml or registry is read or refused by line, never a crash", [], async () => {
  const byLine = (parse) => (text) =>
    verdictOf(ContaError, () => {
      try {
        parse(text);
      } catch (error) {
        assert.match(error.message, /:\d+: /);
        throw error;
      }
    });
  const toml = 'folders = ["data"]\n[[store]]\nurl = "s3://b/p"\nendpoint = "http://h.test"\n';
  await covers(["read", "refused"], mutated(toml), byLine((text) => parseSettings(text, "/")));
  await covers(
    ["read", "refused"],
    mutated(`"a b" md5:${"0".repeat(32)} http://h.test/a\n`),
    byLine((text) => parseRegistry(text, "f")),
  );
});

const word = anyText.map((text) => `w${text.replace(/[\r\n\u2028\u2029]/g, "")}`);

test(
  "a registry gives back any quoted name",
  [],
  () =>
    holds(fc.tuple(word, hex(64)), ([path, hash]) => {
      assert.deepEqual(
        parseRegistry(`${shellWord(path)} ${hash}`, "f").map(({ name, hex }) => [name, hex]),
        [[path, hash]],
      );
    }),
);

test(
  ".netrc gives back any quoted password, and nothing from a macro or the default",
  [],
  () =>
    holds(fc.tuple(word, fc.constantFrom(" ", "\n", "\r\n\t")), ([password, gap]) => {
      const entry = [
        "machine",
        "Host.test",
        "login",
        "machine",
        "password",
        `"${password.replace(/["\\]/g, "\\$&")}"`,
      ];
      const text = `macdef x\nmachine m password p\n\n# machine c password p\n${
        entry.join(gap)
      }\ndefault login d password p`;
      assert.deepEqual(parseNetrc(text), [{ machine: "host.test", login: "machine", password }]);
    }),
);

test(
  "an AWS profile gives back any value",
  [],
  () =>
    holds(
      fc.tuple(
        word.map((text) => text.replace(/\s+([#;]|$)/g, "$1")),
        fc.constantFrom("\n", "\r\n"),
      ),
      ([value, end]) => {
        const text = [
          "[profile a.b] # x",
          `Key = ${value}`,
          "s3 =",
          `  key=${value}`,
          "; key = no",
          "last = 1",
        ].join(end);
        assert.deepEqual(Object.fromEntries(parseSections(text).get("profile a.b")), {
          key: value,
          "s3.key": value,
          last: "1",
        });
      },
    ),
);

test("any key reaches its own bucket, unchanged", [], async () => {
  await holds(word, (key) => {
    const url = parseUrl(`s3://bucket/${key}`);
    if (!url) return assert.match(key, /\/\.\.?(\/|$)/);
    const { host, pathname, search, hash } = httpUrlOf(url, { region: "eu-west-1" });
    assert.deepEqual([host, decodeURIComponent(pathname), search + hash], [
      "bucket.s3.eu-west-1.amazonaws.com",
      `/${key}`,
      "",
    ]);
  });
  assert.equal(
    httpUrlOf(parseUrl("s3://a.b/k+"), { region: "r" }).href,
    "https://s3.r.amazonaws.com/a.b/k%2B",
  );
  for (const text of ["s3://me@host/k", "s3://host:80/k", "s3://b/../k", "s3:///k"]) {
    assert.equal(parseUrl(text), undefined);
  }
});

test("git ignores exactly the names that it is given a line for", ["git"], async () => {
  using w = new World([]);
  const names = ["a*", "b?", "[c]", "d ", "#e", "!f", "g\\h", "i\nj"];
  for (const each of [...names, "ax", "bx", "c", "d", "sub/#e"]) w.write(`r/${each}`, "");
  w.write("r/.gitignore", withIgnored("no-newline", names));
  const { out } = await w.sh("git init -q; git ls-files -o --exclude-standard", { cwd: "r" });
  assert.equal(out, ".gitignore\nax\nbx\nc\nd\nsub/#e\n");
});
