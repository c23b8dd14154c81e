import { UsageError } from "../base/errors.ts";
import { quote } from "../base/text.ts";

/** Bytes. K, M, G and T are powers of 1024, as are KiB and so on; KB and so on are powers of 1000. */
export function parseSize(text: string, option: string): number {
  const [, number, prefix, suffix] =
    /^(\d+(?:\.\d+)?) ?(?:([kmgt])(i?b?)|b?)$/.exec(text.trim().toLowerCase()) ?? [];
  if (!number) throw new UsageError(`${option} is ${quote(text)}: give a size such as 500M or 10G`);
  const power = prefix ? "kmgt".indexOf(prefix) + 1 : 0;
  return Math.floor(Number(number) * (suffix === "b" ? 1000 : 1024) ** power);
}

const SECONDS: Record<string, number> = { s: 1, m: 60, min: 60, h: 3600, d: 86400, w: 604800 };

/** Milliseconds. A unit is required, since a bare 30 could be days or seconds. */
export function parseAge(text: string, option: string): number {
  if (text === "0") return 0;
  // A capital M might mean months.
  const [, number, unit] = /^(\d+(?:\.\d+)?) ?([sShHdDwW]|m|min)$/.exec(text.trim()) ?? [];
  if (!number) {
    throw new UsageError(
      `${option} is ${quote(text)}: give an age with a unit: 45s, 10m, 6h, 30d or 2w`,
    );
  }
  return Number(number) * SECONDS[unit.toLowerCase()] * 1000;
}

/** Milliseconds since 1970, from an ISO 8601 date or time. It is UTC unless it says otherwise. */
export function parseTime(text: string, option: string): number {
  const [, date, time = "00:00", zone = "Z"] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(Z|[+-]\d\d:\d\d)?)?$/.exec(
      text.trim().toUpperCase(),
    ) ?? [];
  const ms = Date.parse(`${date}T${time}${zone}`);
  if (Number.isNaN(ms) || !new Date(date).toISOString().startsWith(date)) {
    throw new UsageError(
      `${option} is ${quote(text)}: give a time such as 2026-06-01 or 2026-06-01T12:00:00Z`,
    );
  }
  return ms;
}
