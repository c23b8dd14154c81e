/// <reference lib="dom" />

export interface Row {
  description: string;
  sha256: string;
  sha1: string;
  size: number;
  /** Empty if unknown. */
  date: string;
  locations: { id: string; files: { format: string; size: number; link?: string }[] }[];
}

/** All that the page shows. Every link is http or https, and the rows are in natural order. */
export interface Catalogue {
  formats: string[];
  /** `bytes` has a total for each of `formats`. */
  shards: { id: string; link?: string; blobs: number; bytes: number[] }[];
  rows: Row[];
}

/**
 * The page's script. Its compiled text is put into the page, so it may use nothing from outside
 * its own body. Text from the index only ever becomes a text node.
 */
export function explorer({ shards, rows }: Catalogue, formatSize: (bytes: number) => string): void {
  // Only this many rows are in the page at first, which keeps typing instant in a large store.
  const PAGE = 100;
  const orders = new Map<string, (a: Row, b: Row) => number>([
    ["description", () => 0],
    ["size", (a, b) => a.size - b.size],
    ["date", (a, b) => a.date < b.date ? -1 : Number(a.date > b.date)],
  ]);
  const fold = (text: string): string => text.toUpperCase().toLowerCase().normalize();
  const folded = rows.map((row) => fold(row.description));
  const find = (selector: string): HTMLElement => document.querySelector(selector) ?? document.body;
  const input = document.getElementsByTagName("input")[0];
  const [body, more, status] = [find("#blobs tbody"), find("#more"), find("#status")];
  const query = new URLSearchParams(location.search);
  let sort = orders.has(query.get("sort") ?? "") ? query.get("sort") ?? "" : "description";
  let descending = query.get("order") === "desc";
  let found: Row[] = [];

  function make<Tag extends keyof HTMLElementTagNameMap>(
    tag: Tag,
    attributes: Record<string, string>,
    ...children: (Node | string)[]
  ): HTMLElementTagNameMap[Tag] {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  }
  const exact = (bytes: number): string => `${bytes.toLocaleString("en-US")} bytes`;
  const sized = (bytes: number): Node => make("span", { title: exact(bytes) }, formatSize(bytes));
  const linked = (text: string, href?: string, title = ""): Node | string =>
    href ? make("a", { href, title, rel: "noreferrer" }, text) : text;

  function copyButton({ sha256, description }: Row): Node {
    const line = `conta get ${sha256}`;
    const label = `Copy the conta get line for ${description || sha256}`;
    const button = make("button", { type: "button", title: line, "aria-label": label }, "Copy");
    button.onclick = async () => {
      try {
        await navigator.clipboard.writeText(line);
      } catch {
        // Browsers keep the clipboard from pages served over plain http.
        return void prompt("Copy this line:", line);
      }
      button.textContent = "Copied";
      setTimeout(() => button.textContent = "Copy", 1500);
    };
    return button;
  }

  function rowOf(row: Row): Node {
    const downloads = row.locations.map(({ id, files }) =>
      make(
        "div",
        {},
        make("span", { class: "shard" }, id),
        ...files.flatMap(({ format, size, link }) => [
          " ",
          make("span", { class: "file" }, linked(format, link, exact(size)), " ", sized(size)),
        ]),
      )
    );
    const hash = make("code", { title: `SHA-256 ${row.sha256}\nSHA-1 ${row.sha1}` }, row.sha256);
    return make(
      "tr",
      {},
      make("td", { class: "name" }, make("bdi", {}, row.description || "(no description)"), hash),
      make("td", { class: "number" }, sized(row.size)),
      make(
        "td",
        { class: "date" },
        make("time", { title: row.date }, row.date.slice(0, 10) || "unknown"),
      ),
      make("td", { class: "downloads" }, ...downloads),
      make("td", { class: "copy" }, copyButton(row)),
    );
  }

  function showMore(): void {
    const shown = body.childElementCount;
    body.append(...found.slice(shown, shown + PAGE).map(rowOf));
    more.hidden = body.childElementCount >= found.length;
    more.textContent = `Show more (${found.length - body.childElementCount} left)`;
  }

  function update(): void {
    const words = fold(input.value).split(/\s+/).map((word) => ({
      word,
      prefix: /^(?:\w+:)?([0-9a-f]{4,})$/.exec(word)?.[1],
    }));
    found = rows.filter(({ sha1, sha256 }, at) =>
      words.every(({ word, prefix }) =>
        folded[at].includes(word) ||
        (prefix && (sha256.startsWith(prefix) || sha1.startsWith(prefix)))
      )
    ).sort(orders.get(sort));
    if (descending) found.reverse();
    body.replaceChildren();
    showMore();
    const bytes = found.reduce((sum, { size }) => sum + size, 0);
    status.textContent = `${found.length} of ${rows.length} files, ${formatSize(bytes)}`;
    for (const name of orders.keys()) {
      const direction = descending ? "descending" : "ascending";
      find(`th[data-sort=${name}]`).setAttribute("aria-sort", name === sort ? direction : "none");
    }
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
    history.replaceState(null, "", url);
  }

  for (const name of orders.keys()) {
    find(`th[data-sort=${name}]`).onclick = () => {
      descending = name === sort && !descending;
      sort = name;
      update();
      remember();
    };
  }
  input.value = query.get("q") ?? "";
  input.oninput = () => {
    update();
    remember();
  };
  more.onclick = () => {
    const shown = body.childElementCount;
    showMore();
    body.children[shown]?.querySelector<HTMLElement>("a, button")?.focus();
  };
  document.onkeydown = (event) => {
    if (event.key !== "/" || event.target === input) return;
    event.preventDefault();
    input.focus();
  };
  find("#shards tbody").append(...shards.map(({ id, link, blobs, bytes }) =>
    make(
      "tr",
      {},
      make("th", { scope: "row" }, linked(id, link)),
      ...[String(blobs), ...bytes.map(sized)].map((cell) => make("td", { class: "number" }, cell)),
    )
  ));
  if (location.protocol !== "file:") {
    find("#setup").textContent = `export CONTA_INDEX=${new URL(
      "version/1/meta.json",
      location.href,
    )}`;
  }
  update();
}
