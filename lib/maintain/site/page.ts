import { createHash } from "node:crypto";
import { formatSize, shellWord } from "../../base/text.ts";
import { searchIn } from "../../formats/index/search.ts";
import { elements } from "./browser/elements.ts";
import { explorer, type Parts } from "./browser/explorer.ts";
import { rowMaker } from "./browser/rows.ts";
import type { Catalogue } from "./catalogue.ts";
import { STYLE } from "./style.ts";

export const GENERATOR_TAG = '<meta name="generator" content="conta">';

/** One file that loads nothing else, and whose policy lets nothing but its own script run. */
export function renderPage(catalogue: Catalogue): string {
  const data = 'JSON.parse(document.getElementById("catalogue").textContent)';
  const parts: Parts = { elements, formatSize, rowMaker, searchIn, shellWord };
  const embedded = Object.entries(parts).map(([name, part]) => `${name}: ${part}`);
  const script = `(${explorer})(${data}, {${embedded.join(",\n")}});`;
  const hash = (text: string): string =>
    `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
  const policy = `default-src 'none'; img-src data:; script-src ${hash(script)}; style-src ${
    hash(STYLE)
  }`;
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
  <div>
    <table id="shards" aria-label="Shard totals">
      <thead><tr><th>Shard<th class="number">Files<th class="number">Size<th class="number">To download</thead>
      <tbody></tbody>
    </table>
  </div>
</header>
<div id="notes"></div>
<main>
  <input type="search" aria-label="Search by description, hash or shard" placeholder="Search by name, hash or shard"
    autocomplete="off" autocapitalize="off" spellcheck="false">
  <div id="result"><p id="status" role="status"></p><span id="pins"></span></div>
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
