import { UsageError } from "../../base/errors.ts";
import { quote } from "../../base/text.ts";
import { type Command, GLOBAL_OPTIONS, type Invocation, type Option } from "../command.ts";
import { printLines } from "../stdout.ts";

/** What may follow some command words. With no `words`, file names may. */
interface Context {
  after: string;
  words: [word: string, help: string][];
  options: Option[];
}

const SHELLS = new Map([["bash", bash], ["zsh", zsh], ["fish", fish]]);

export function completions({ operands: [shell] }: Invocation, commands: readonly Command[]): void {
  const script = SHELLS.get(shell);
  if (!script) throw new UsageError(`${quote(shell)} is not supported: give bash, zsh or fish`);
  printLines([script(contexts(commands))]);
}

function contexts(commands: readonly Command[]): Context[] {
  const all = new Map<string, Context>();
  const at = (after: string): Context => all.getOrInsert(after, { after, words: [], options: [] });
  for (const { name, summary, options = [] } of commands) {
    const [first, second] = name.split(" ");
    if (!all.has(first)) at("").words.push([first, second ? `${first} commands` : summary]);
    if (second) at(first).words.push([second, summary]);
    at(name).options = options;
  }
  at("completions").words = [...SHELLS.keys()].map((shell) => [shell, `for ${shell}`]);
  return [...all.values()];
}

const single = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`;
const spellings = (
  { name, short }: Option,
): string[] => [`--${name}`, ...short ? [`-${short}`] : []];
const cases = (all: Context[]): string =>
  all.map(({ after }) => single(after)).filter((each) => each !== "''").join("|");

/** The options that take a value, as a pattern for `case`. */
function valued(all: Context[]): string {
  const options = [...GLOBAL_OPTIONS, ...all.flatMap(({ options }) => options)];
  return [...new Set(options.filter(({ value }) => value).flatMap(spellings))].join("|");
}

function bash(all: Context[]): string {
  const arms = all.map(({ after, words, options }) =>
    `    ${single(after)}) words=${single(words.map(([word]) => word).join(" "))}; ` +
    `options=${single(options.flatMap(spellings).join(" "))} ;;`
  );
  return `_conta() {
  local word command= words= options= current=\${COMP_WORDS[COMP_CWORD]}
  COMPREPLY=()
  case \${COMP_WORDS[COMP_CWORD-1]} in ${valued(all)}) return ;; esac
  for word in "\${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    case "\${command:+$command }$word" in ${
    cases(all)
  }) command="\${command:+$command }$word" ;; esac
  done
  case $command in
${arms.join("\n")}
  esac
  [[ $current == -* ]] && words="$options ${GLOBAL_OPTIONS.flatMap(spellings).join(" ")}"
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}
complete -o default -F _conta conta`;
}

function zsh(all: Context[]): string {
  const described = (options: Option[]): string =>
    options.map(({ name, help }) => single(`--${name}:${help}`)).join(" ");
  const arms = all.map(({ after, words, options }) =>
    `    ${single(after)}) choices=(${words.map((word) => single(word.join(":"))).join(" ")}); ` +
    `flags=(${described(options)}) ;;`
  );
  return `#compdef conta
_conta() {
  local word name=
  local -a choices flags
  case $words[CURRENT-1] in ${valued(all)}) _files; return ;; esac
  for word in $words[2,CURRENT-1]; do
    case "\${name:+$name }$word" in ${cases(all)}) name="\${name:+$name }$word" ;; esac
  done
  case $name in
${arms.join("\n")}
  esac
  [[ $PREFIX == -* ]] && choices=($flags ${described(GLOBAL_OPTIONS)})
  if (( $#choices )); then _describe conta choices; else _files; fi
}
if [[ $funcstack[1] == _conta ]]; then _conta "$@"; else compdef _conta conta; fi`;
}

function fish(all: Context[]): string {
  const option = ({ name, short, value, help }: Option): string =>
    `-l ${name}${short ? ` -s ${short}` : ""}${value ? " -r" : ""} -d ${single(help)}`;
  const rules = all.flatMap(({ after, words, options }) =>
    [...words.map(([word, help]) => `-f -a ${word} -d ${single(help)}`), ...options.map(option)]
      .map((rule) => `complete -c conta -n "__conta_after '${after}'" ${rule}`)
  );
  return `function __conta_after
  set -l name
  for word in (commandline -opc)[2..-1]
    contains -- (string join -- ' ' $name $word) ${
    cases(all).replaceAll("|", " ")
  }; and set -a name $word
  end
  test "$name" = "$argv[1]"
end
${[...GLOBAL_OPTIONS.map((each) => `complete -c conta ${option(each)}`), ...rules].join("\n")}`;
}
