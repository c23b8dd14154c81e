/** The public rl-tools index, which the existing clients read too. */
export const BUILT_IN_ENTRY_POINTS: readonly string[] = [
  "https://conta.rl.tools/version/1/meta.json",
  "https://raw.githubusercontent.com/rl-tools/conta-index/main/version/1/meta.json",
];
