export interface NetrcLogin {
  machine: string;
  login: string;
  password: string;
}

const WORD = /"((?:[^"\\]|\\.)*)"|\S+/gs;
const ESCAPES: Record<string, string> = { n: "\n", r: "\r", t: "\t" };

/** The `default` entry is left out: it would go to any host that an index or a redirect names. */
export function parseNetrc(source: string): NetrcLogin[] {
  const text = source.replace(/\r\n?/g, "\n");
  const logins: NetrcLogin[] = [];
  let position = 0;

  function nextWord(): string | undefined {
    WORD.lastIndex = position;
    const match = WORD.exec(text);
    position = match ? WORD.lastIndex : text.length;
    return match?.[1]?.replace(/\\(.)/gs, (_all, letter: string) => ESCAPES[letter] ?? letter) ??
      match?.[0];
  }
  function skipTo(end: RegExp): void {
    end.lastIndex = position;
    position = end.exec(text)?.index ?? text.length;
  }

  let entry: NetrcLogin | undefined;
  for (let word = nextWord(); word !== undefined; word = nextWord()) {
    const keyword = word.toLowerCase();
    if (keyword.startsWith("#")) {
      skipTo(/\n/g);
    } else if (keyword === "macdef") {
      skipTo(/\n[ \t]*\n/g);
    } else if (keyword === "default") {
      entry = undefined;
    } else if (keyword === "machine") {
      entry = { machine: nextWord()?.toLowerCase() ?? "", login: "", password: "" };
      logins.push(entry);
    } else if (keyword === "login" || keyword === "password" || keyword === "account") {
      const value = nextWord() ?? "";
      if (entry && keyword !== "account") entry[keyword] = value;
    }
  }
  return logins.filter(({ machine, password }) => machine && password);
}
