export const STYLE = `
:root {
  color-scheme: light dark;
  --page: light-dark(#fff, #14171c);
  --text: light-dark(#1c2128, #e4e8ee);
  --soft: light-dark(#59636e, #9aa5b1);
  --line: light-dark(#d8dee4, #333b45);
  --tint: light-dark(#f4f6f8, #1d222a);
  --link: light-dark(#0b5cc4, #7ab4ff);
  --mark: light-dark(#fff1a8, #584a10);
}
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body { max-width: 76rem; margin: 0 auto; padding: 1.5rem 1rem; font: 15px/1.45 system-ui, sans-serif; }
body { background: var(--page); color: var(--text); }
header { display: flex; flex-wrap: wrap; gap: .5rem 3rem; justify-content: space-between; margin-bottom: 1.25rem; }
header > * { min-width: 0; align-self: start; overflow-x: auto; }
h1 { margin: 0; font-size: 1.5rem; }
p { margin: .5rem 0; }
a { color: var(--link); }
mark { background: var(--mark); color: var(--text); }
code { font: .8rem ui-monospace, monospace; overflow-wrap: anywhere; }
code, .shard, #status, thead, time, summary, dt, ::placeholder { color: var(--soft); opacity: 1; }
input, button { font: inherit; color: inherit; }
input { width: 100%; padding: .6rem .8rem; font-size: 1rem; }
input, button { background: var(--tint); border: 1px solid var(--line); border-radius: 6px; }
button { min-width: 4.6rem; padding: .3rem .6rem; cursor: pointer; }
:focus-visible { outline: 2px solid var(--link); outline-offset: 1px; }
table { border-collapse: collapse; }
th, td { padding: .45rem .6rem; text-align: left; border-bottom: 1px solid var(--line); }
td { vertical-align: baseline; }
th button { min-width: 0; padding: 0; background: none; border: 0; white-space: nowrap; }
[aria-sort=ascending] button::after { content: " ↑"; }
[aria-sort=descending] button::after { content: " ↓"; }
#shards :is(th, td) { padding-block: .1rem; font-size: .85rem; font-weight: normal; }
#notes p { padding: .4rem .8rem; background: var(--mark); border-radius: 6px; overflow-wrap: break-word; }
#result { display: flex; flex-wrap: wrap; gap: 0 1rem; justify-content: space-between; align-items: center; margin: .5rem 0; }
#blobs { width: 100%; }
#blobs tbody tr:hover { background: var(--tint); }
#more { margin-top: 1rem; }
.name { width: 50%; overflow-wrap: anywhere; }
summary { cursor: pointer; font-size: .8rem; word-break: break-all; }
dl { margin: .4rem 0; font-size: .85rem; }
dd { margin: 0 0 .4rem; }
dd code { display: block; color: inherit; white-space: pre-wrap; user-select: all; }
.number { text-align: right; font-variant-numeric: tabular-nums; }
.number, .date, .file { white-space: nowrap; }
.shard, .file { margin-right: .4rem; overflow-wrap: break-word; }
@media (max-width: 48rem) {
  #blobs, #blobs :is(thead, tbody) { display: block; }
  #blobs tr { display: flex; flex-wrap: wrap; align-items: center; gap: .2rem 1rem; padding: .6rem 0; }
  #blobs tr { border-bottom: 1px solid var(--line); }
  #blobs :is(th, td) { padding: 0; border: 0; }
  #blobs th:not([data-sort]) { display: none; }
  .name, .downloads { width: 100%; }
  .downloads { order: 1; }
  .copy { margin-left: auto; }
  /* Large enough for a finger. */
  table a { display: inline-block; min-width: 44px; line-height: 44px; }
  .file a { text-align: center; }
  button, summary { min-height: 44px; }
}
`;
