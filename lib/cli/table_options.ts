// What several commands in the table share.
import type { Option } from "./command.ts";

export const json = (what: string): Option => ({ name: "json", help: `print ${what} as JSON` });

export const ALLOW_SECRETS: Option = {
  name: "allow-secrets",
  help: "publish keys, credentials and what links out of the folder lead to",
};
export const NO_GZIP: Option = { name: "no-gzip", help: "make no gzip companions" };
export const KEEP_QUERY: Option = {
  name: "keep-query",
  help: "show and record the URL's query, which may hold a secret",
};
export const ALLOW_HTML: Option = {
  name: "allow-html",
  help: "accept a web page that a redirect leads to",
};

export const LOCATION = "A location is a folder, an http(s):// URL or s3://bucket/prefix.";
