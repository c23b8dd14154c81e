// The profiles in ~/.aws. A general INI parser would cut a command at ";" and split a name at ".".
import { readTextIfAny } from "../../disk/read.ts";

export type Profile = Map<string, string>;

/** Sections by name. A setting below `s3 =` is named like `s3.endpoint_url`. */
export function parseSections(text: string): Map<string, Profile> {
  const sections = new Map<string, Profile>();
  let section: Profile = new Map();
  let parent: { key: string; indent: number } | undefined;
  for (const line of text.replace(/^\ufeff/, "").split(/[\r\n]+/)) {
    const content = line.trim();
    const equals = content.indexOf("=");
    if (content.startsWith("[") && content.includes("]")) {
      const name = content.slice(1, content.indexOf("]")).replaceAll('"', "");
      section = sections.getOrInsert(name.trim().replace(/\s+/, " "), new Map());
      parent = undefined;
    } else if (equals > 0 && !/^[#;]/.test(content)) {
      const key = content.slice(0, equals).trim().toLowerCase();
      const value = content.slice(equals + 1).split(/\s[#;]/)[0].trim();
      const indent = line.search(/\S/);
      if (parent && indent <= parent.indent) parent = undefined;
      if (value) section.set(parent ? `${parent.key}.${key}` : key, value);
      else parent ??= { key, indent };
    }
  }
  return sections;
}

/** Undefined if neither file has it. The credentials file wins. */
export function readProfile(
  name: string,
  { configFile, credentialsFile }: { configFile?: string; credentialsFile?: string },
): Profile | undefined {
  const [config, credentials] = [configFile, credentialsFile]
    .map((path) => parseSections((path && readTextIfAny(path)) ?? ""));
  const parts = [
    name === "default" ? config.get(name) : undefined,
    config.get(`profile ${name}`),
    credentials.get(name),
  ].filter((part) => part !== undefined);
  if (parts.length === 0) return undefined;
  const profile = new Map(parts.flatMap((part) => [...part]));
  const endpoint = config.get(`services ${profile.get("services")}`)?.get("s3.endpoint_url") ??
    profile.get("s3.endpoint_url");
  return endpoint ? profile.set("endpoint_url", endpoint) : profile;
}
