// The names in a store. All but Bobr's objects lie in one folder, so a store can share a location.
import { IMMUTABLE, type Labels, REVALIDATE } from "../backends/backend.ts";
import type { Bundle } from "../formats/bundles/piece.ts";

export const OWN = "conta-store";
export const MARKER = `${OWN}/store.json`;
export const LIST = `${OWN}/catalogues.json`;
export const BUNDLES = `${OWN}/bundles`;
export const CATALOGUES = `${OWN}/catalogues`;
export const NOTES = `${OWN}/repositories`;
export const OBJECTS = "o";

export const BINARY: Labels = {
  contentType: "application/octet-stream",
  cacheControl: IMMUTABLE,
  isShared: true,
};
export const DOCUMENT: Labels = {
  contentType: "application/json",
  cacheControl: REVALIDATE,
  isShared: true,
};

export function bundlePath({ name }: Pick<Bundle, "name">): string {
  return `${BUNDLES}/${name}`;
}
