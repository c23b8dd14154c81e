/// <reference lib="dom" />
import type { formatSize, shellWord } from "../../../base/text.ts";
import type { Hit, searchIn } from "../../../formats/index/search.ts";
import type { Catalogue, Row } from "../catalogue.ts";
import type { elements } from "./elements.ts";
import type { rowMaker } from "./rows.ts";

export interface Parts {
  elements: typeof elements;
  formatSize: typeof formatSize;
  rowMaker: typeof rowMaker;
  searchIn: typeof searchIn;
  shellWord: typeof shellWord;
}

/** The page's script. */
export function explorer({ shards, rows }: Catalogue, parts: Parts): void {
  // Only this many rows are in the page at first, which keeps typing instant in a large store.
  const PAGE = 100;
  const orders = new Map<string, (a: Hit<Row>, b: Hit<Row>) => number>([
    ["description", () => 0],
    ["size", (a, b) => a.entry.size - b.entry.size],
    ["date", ({ entry: a }, { entry: b }) => a.date < b.date ? -1 : Number(a.date > b.date)],
  ]);
  const tools = parts.elements(parts.formatSize);
  const { make, copyButton, size } = tools;
  const search = parts.searchIn(rows);
  const find = (selector: string): HTMLElement => document.querySelector(selector) ?? document.body;
  const input = document.getElementsByTagName("input")[0];
  const [body, more] = [find("#blobs tbody"), find("#more")];

  const entryPoint = new URL("version/1/meta.json", location.href);
  entryPoint.username = entryPoint.password = "";
  // The variable is a list, so a comma of the address must not stand bare.
  const setting = `CONTA_INDEX=${parts.shellWord(entryPoint.href.replaceAll(",", "%2C"))}`;
  const commandFor = (row: Row): string =>
    `${setting} conta get ${row.sha256} -o ${parts.shellWord(row.file)}`;
  const pinFor = (row: Row): string => `${row.sha256}  ${row.pin}`;

  const query = new URLSearchParams(location.search);
  let sort = orders.has(query.get("sort") ?? "") ? query.get("sort") ?? "" : "description";
  let descending = query.get("order") === "desc";
  let found: Hit<Row>[] = [];
  // With the same rows in the page, the browser finds the reader's place again after Reload or Back.
  const place: { shown?: number; opened?: string[] } = history.state ?? {};
  const opened = new Set(place.opened);
  const rowOf = parts.rowMaker({ ...tools, commandFor, pinFor, opened, onToggle: remember });

  function showMore(count = PAGE): void {
    const shown = body.childElementCount;
    for (const hit of found.slice(shown, shown + count)) body.append(rowOf(hit));
    more.hidden = body.childElementCount >= found.length;
    more.textContent = `Show more (${found.length - body.childElementCount} left)`;
  }

  function update(count?: number): void {
    found = search(input.value).sort(orders.get(sort));
    if (descending) found.reverse();
    body.replaceChildren();
    showMore(count);
    find("#status").textContent = describeResult();
    find("#blobs").hidden = find("#pins").hidden = found.length === 0;
    for (const name of orders.keys()) {
      const direction = descending ? "descending" : "ascending";
      find(`th[data-sort=${name}]`).setAttribute("aria-sort", name === sort ? direction : "none");
    }
  }

  function describeResult(): string {
    if (rows.length === 0) return 'This store has no files yet. "conta ingest" adds some.';
    if (found.length === 0) return "No file matches. Try fewer words, or the start of a hash.";
    const bytes = found.reduce((sum, { entry }) => sum + entry.size, 0);
    return `${found.length} of ${rows.length} ${rows.length === 1 ? "file" : "files"}, ${
      parts.formatSize(bytes)
    }`;
  }

  function remember(): void {
    const url = new URL(location.href);
    url.search = String(
      new URLSearchParams({
        ...(input.value && { q: input.value }),
        ...(sort !== "description" && { sort }),
        ...(descending && { order: "desc" }),
      }),
    );
    history.replaceState({ shown: body.childElementCount, opened: [...opened] }, "", url);
  }

  function pinList(): string {
    return [
      `# Save as conta.sha256, then run: ${setting} conta sync`,
      ...found.map(({ entry }) => pinFor(entry)),
      "",
    ].join("\n");
  }

  function showShards(): void {
    find("#shards").hidden = rows.length === 0;
    for (const shard of shards) {
      const name = shard.link
        ? make("a", { href: shard.link, rel: "noreferrer" }, shard.id)
        : shard.id;
      const cells = [String(shard.files), size(shard.size), size(shard.download)];
      find("#shards tbody").append(
        make(
          "tr",
          {},
          make("th", { scope: "row" }, name),
          ...cells.map((cell) => make("td", { class: "number" }, cell)),
        ),
      );
      if (!shard.isLocal) continue;
      const advice =
        "its files are on the publisher's machine. “conta site --with-blobs” puts them here.";
      find("#notes").append(
        make("p", {}, "The shard ", make("bdi", {}, shard.id), ` is local only: ${advice}`),
      );
    }
  }

  for (const name of orders.keys()) {
    find(`th[data-sort=${name}]`).onclick = () => {
      descending = name === sort && !descending;
      sort = name;
      update();
      remember();
    };
  }
  input.oninput = () => {
    update();
    remember();
  };
  more.onclick = () => {
    const shown = body.childElementCount;
    showMore();
    remember();
    body.children[shown]?.querySelector("summary")?.focus();
  };
  document.onkeydown = (event) => {
    if (event.key !== "/" || event.target === input) return;
    event.preventDefault();
    input.focus();
  };

  find("#setup").textContent = `export ${setting}`;
  find("#pins").append(
    copyButton("Copy as pin list", "Copy a pin list of all the files found", pinList),
  );
  showShards();
  input.value = query.get("q") ?? "";
  update(Math.max(PAGE, place.shown ?? 0));
  input.focus({ preventScroll: true });
}
