/// <reference lib="dom" />
import type { Hit } from "../../../formats/index/search.ts";
import type { Row } from "../catalogue.ts";
import type { Elements } from "./elements.ts";

export interface RowTools extends Elements {
  commandFor(row: Row): string;
  pinFor(row: Row): string;
  /** The SHA-256s of the rows that are open. */
  opened: Set<string>;
  onToggle(): void;
}

export function rowMaker(tools: RowTools): (hit: Hit<Row>) => Node {
  const { make, copyButton, size, exactSize, commandFor, pinFor, opened, onToggle } = tools;
  const nameOf = (row: Row): string => row.description || "(no description)";

  function downloads(row: Row): Node[] {
    return row.shards.map(({ id, copies }) =>
      make(
        "div",
        {},
        make("span", { class: "shard" }, id),
        ...copies.flatMap((copy) => {
          // A browser takes the name only for a file of the page's own origin.
          const attributes = {
            title: exactSize(copy.size),
            download: row.file + copy.extension,
            rel: "noreferrer",
          };
          const link = copy.link
            ? make("a", { href: copy.link, ...attributes }, copy.format)
            : copy.format;
          return [" ", make("span", { class: "file" }, link, " ", size(copy.size))];
        }),
      )
    );
  }

  function facts(row: Row): Node {
    const fact = (
      term: string,
      ...value: (Node | string)[]
    ): Node[] => [make("dt", {}, term), make("dd", {}, ...value)];
    const code = (text: string): Node => make("code", {}, text);
    return make(
      "dl",
      {},
      ...fact("SHA-256", code(row.sha256)),
      ...fact("SHA-1", code(row.sha1)),
      ...fact("Size", exactSize(row.size)),
      ...fact("First indexed", row.date || "unknown"),
      ...row.shards.flatMap(({ id, copies }) =>
        copies.flatMap(({ format, size, link }) =>
          fact(
            `${id}, ${format}`,
            `${exactSize(size)} `,
            link ? code(new URL(link, location.href).href) : "(no web link)",
          )
        )
      ),
      ...fact("Command", code(commandFor(row))),
      ...fact(
        "Pin",
        code(pinFor(row)),
        copyButton(
          "Copy pin",
          `Copy the pin-list line for ${nameOf(row)}`,
          () => `${pinFor(row)}\n`,
        ),
      ),
    );
  }

  /** The hash that matched, if one did, with the reason. */
  function summary({ entry, by }: Hit<Row>): Node {
    if (!by || by.field === "shard") {
      return make(
        "summary",
        {},
        ...by ? [make("mark", {}, "Shard matches"), " "] : [],
        make("code", {}, entry.sha256),
      );
    }
    const hash = entry[by.field];
    const marked = make(
      "code",
      {},
      make("mark", {}, hash.slice(0, by.digits)),
      hash.slice(by.digits),
    );
    return make("summary", {}, by.field === "sha1" ? "SHA-1 matches " : "SHA-256 matches ", marked);
  }

  function details(hit: Hit<Row>): Node {
    const element = make("details", {}, summary(hit));
    const show = (): void =>
      element.replaceChildren(element.children[0], ...element.open ? [facts(hit.entry)] : []);
    element.open = opened.has(hit.entry.sha256);
    if (element.open) show();
    element.ontoggle = () => {
      if (element.open === opened.has(hit.entry.sha256)) return;
      show();
      opened[element.open ? "add" : "delete"](hit.entry.sha256);
      onToggle();
    };
    return element;
  }

  return (hit) => {
    const row = hit.entry;
    return make(
      "tr",
      {},
      make("td", { class: "name" }, make("bdi", {}, nameOf(row)), details(hit)),
      make("td", { class: "number" }, size(row.size)),
      make(
        "td",
        { class: "date" },
        make("time", { title: row.date }, row.date.slice(0, 10) || "unknown"),
      ),
      make("td", { class: "downloads" }, ...downloads(row)),
      make(
        "td",
        { class: "copy" },
        copyButton("Copy", `Copy the conta get line for ${nameOf(row)}`, () => commandFor(row)),
      ),
    );
  };
}
