import { createHash } from "node:crypto";
import { formatSize } from "../../base/text.ts";
import { type Catalogue, explorer } from "./explorer.ts";

export const GENERATOR_TAG = '<meta name="generator" content="conta">';

const STYLE = `
:root {
  color-scheme: light dark;
  --page: light-dark(#fff, #14171c);
  --text: light-dark(#1c2128, #e4e8ee);
  --soft: light-dark(#59636e, #9aa5b1);
  --line: light-dark(#d8dee4, #333b45);
  --tint: light-dark(#f4f6f8, #1d222a);
  --link: light-dark(#0b5cc4, #7ab4ff);
}
* { box-sizing: border-box; }
body { max-width: 76rem; margin: 0 auto; padding: 1.5rem 1rem; font: 15px/1.45 system-ui, sans-serif; }
body { background: var(--page); color: var(--text); }
header { display: flex; flex-wrap: wrap; gap: .5rem 3rem; justify-content: space-between; margin-bottom: 1.25rem; }
header > * { min-width: 0; align-self: start; }
h1 { margin: 0; font-size: 1.5rem; }
p { margin: .5rem 0; }
a { color: var(--link); }
code { font: .8rem ui-monospace, monospace; overflow-wrap: anywhere; }
code, .shard, #status, thead, time { color: var(--soft); }
input, button { font: inherit; color: inherit; }
input { width: 100%; padding: .6rem .8rem; font-size: 1rem; }
input, button { background: var(--tint); border: 1px solid var(--line); border-radius: 6px; }
button { min-width: 4.6rem; padding: .3rem .6rem; cursor: pointer; }
:focus-visible { outline: 2px solid var(--link); outline-offset: 1px; }
table { border-collapse: collapse; }
th, td { padding: .45rem .6rem; text-align: left; border-bottom: 1px solid var(--line); }
th button { min-width: 0; padding: 0; background: none; border: 0; white-space: nowrap; }
[aria-sort=ascending] button::after { content: " ↑"; }
[aria-sort=descending] button::after { content: " ↓"; }
#shards :is(th, td) { padding-block: .1rem; font-size: .85rem; font-weight: normal; overflow-wrap: anywhere; }
#blobs { width: 100%; }
#blobs tbody tr:hover { background: var(--tint); }
#more { margin-top: 1rem; }
.name { width: 46%; overflow-wrap: anywhere; }
.name code { display: block; user-select: all; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
.number, .date, .file { white-space: nowrap; }
.shard, .file { margin-right: .4rem; overflow-wrap: anywhere; }
@media (max-width: 48rem) {
  #blobs, #blobs :is(thead, tbody) { display: block; }
  #blobs tr { display: flex; flex-wrap: wrap; align-items: center; gap: .2rem 1rem; padding: .6rem 0; }
  #blobs tr { border-bottom: 1px solid var(--line); }
  #blobs :is(th, td) { padding: 0; border: 0; }
  #blobs th:not([data-sort]) { display: none; }
  .name, .downloads { width: 100%; }
  .downloads { order: 1; }
  .copy { margin-left: auto; }
}
`;

/** One file that loads nothing else, and whose policy lets nothing but its own script run. */
export function renderPage(catalogue: Catalogue): string {
  const data = 'JSON.parse(document.getElementById("catalogue").textContent)';
  const script = `(${explorer})(${data}, ${formatSize});`;
  const hash = (text: string): string =>
    `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
  const policy = `default-src 'none'; img-src data:; script-src ${hash(script)}; style-src ${
    hash(STYLE)
  }`;
  const totals = catalogue.formats.map((name) =>
    `<th class="number">${name[0].toUpperCase()}${name.slice(1)}`
  );
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${policy}">
${GENERATOR_TAG}
<title>conta index</title>
<link rel="icon" href="data:,">
<style>${STYLE}</style>
<header>
  <div>
    <h1>conta index</h1>
    <p>Find a file, copy its line, and <code>conta get</code> gives you the verified bytes.</p>
    <p><code id="setup"></code></p>
  </div>
  <table id="shards" aria-label="Shard totals">
    <thead><tr><th>Shard<th class="number">Files${totals.join("")}</thead>
    <tbody></tbody>
  </table>
</header>
<main>
  <input type="search" aria-label="Search by description or hash" placeholder="Search by description or hash"
    autocomplete="off" autocapitalize="off" spellcheck="false" autofocus>
  <p id="status" role="status"></p>
  <noscript>The explorer needs JavaScript. <a href="version/1/generated/index.json">The index</a> does not.</noscript>
  <table id="blobs" aria-label="Files">
    <thead><tr>
      <th data-sort="description"><button type="button">Description</button>
      <th data-sort="size" class="number"><button type="button">File size</button>
      <th data-sort="date"><button type="button">First indexed</button>
      <th>Downloads<th>Command
    </thead>
    <tbody></tbody>
  </table>
  <button id="more" type="button" hidden></button>
</main>
<script id="catalogue" type="application/json">${
    JSON.stringify(catalogue).replaceAll("<", "\\u003c")
  }</script>
<script>${script}</script>
</html>
`;
}
