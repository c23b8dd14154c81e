import { sleep } from "../../base/concurrency.ts";
import { ContaError } from "../../base/errors.ts";
import type { Reporter } from "../../base/reporter.ts";
import { counted, quote } from "../../base/text.ts";
import type { Services } from "../../cache/services.ts";
import type { Cipher } from "../../formats/packs/format/cipher.ts";
import { missingFrom, sendAll } from "../../backends/send.ts";
import { type Backend, readSmall, type Seen } from "../../backends/backend.ts";
import { planCheckout } from "./checkout.ts";
import { LocalFiles, type Plan, type Write } from "./plan.ts";
import { planSite } from "./site.ts";
import { planStore } from "./store.ts";
import { planVault } from "./vault.ts";

/** Each round that is lost means that another publisher has got further. */
const ROUNDS = 20;

export interface UploadOptions {
  jobs: number;
  dryRun: boolean;
  /** A vault's key, if the user gave one. */
  cipher?: Cipher;
}

export interface Sent {
  name: string;
  size: number;
}

/** Sends what `store` lacks of a checkout, a store, a vault or a site. */
export async function upload(
  folder: string,
  store: Backend,
  { jobs, dryRun, cipher }: UploadOptions,
  services: Services,
): Promise<Sent[]> {
  const { reporter } = services;
  const files = new LocalFiles(folder);
  // Content comes before the index that names it.
  const plans = [
    planCheckout(files, reporter),
    planStore(files, store, services),
    planVault(files, cipher),
    planSite(files, store),
  ].filter((plan) => plan !== undefined);
  if (plans.length === 0) {
    throw new ContaError(
      `${quote(folder)} is not a shard's checkout, an object repository, a vault or a site. ` +
        `Make one with "conta ingest", "object put", "pack push" or "site".`,
    );
  }
  warnOfOthers(files, plans, reporter);

  // First, so that an upload that is going to be refused sends nothing.
  const planned: Write[] = [];
  for (const plan of plans) planned.push(...(await pendingWrites(store, plan)).writes);
  const missing = await missingFrom(store, plans.flatMap(({ parcels }) => parcels), jobs);
  const later = await missingFrom(store, plans.flatMap(({ later = [] }) => later), jobs);
  if (!dryRun) {
    for (const parcels of [missing, later]) await sendAll(store, parcels, jobs, reporter);
    for (const plan of plans) await replaceInOrder(store, plan);
    for (const plan of plans) await plan.finish?.();
  }
  const sizes = new Map(planned.map(({ name, bytes }) => [name, bytes.length]));
  return [...missing, ...later, ...Array.from(sizes, ([name, size]) => ({ name, size }))];
}

/** Only what conta knows is published. Anything else may be private. */
function warnOfOthers({ names }: LocalFiles, plans: readonly Plan[], reporter: Reporter): void {
  const known = plans.flatMap((
    { parcels, later = [], mutable, remade = [] },
  ) => [...[...parcels, ...later].map(({ name }) => name), ...mutable, ...remade]);
  const others = [...new Set(names).difference(new Set(known))];
  if (others.length === 0) return;
  reporter.warn(
    `left out ${counted(others.length, "file")} that conta did not make for a host, such as ${
      quote(others[0])
    }`,
  );
}

async function pendingWrites(
  store: Backend,
  plan: Plan,
): Promise<{ seen: Map<string, Seen | undefined>; writes: Write[] }> {
  const seen = new Map<string, Seen | undefined>();
  for (const name of plan.mutable) seen.set(name, await readSmall(store, name));
  const expected = new Map<string, Uint8Array | undefined>(
    seen.entries().map(([name, stored]) => [name, stored?.bytes]),
  );
  const writes: Write[] = [];
  for (const write of await plan.writes(seen)) {
    const before = expected.get(write.name);
    if (!before || Buffer.compare(before, write.bytes) !== 0) writes.push(write);
    expected.set(write.name, write.bytes);
  }
  return { seen, writes };
}

/** Where another publisher gets in between, the store is read and judged again. */
async function replaceInOrder(store: Backend, plan: Plan): Promise<void> {
  for (let round = 0; round < ROUNDS; round++) {
    const { seen, writes } = await pendingWrites(store, plan);
    if (await writeAllOf(store, writes, seen)) return;
    await sleep(Math.random() * 20 * round);
  }
  throw new ContaError(
    "the store refused the same conditional write again and again: others keep changing it, these " +
      "credentials may not read it, or a cache in front of it is stale. Try again later.",
  );
}

async function writeAllOf(
  store: Backend,
  writes: readonly Write[],
  seen: Map<string, Seen | undefined>,
): Promise<boolean> {
  for (const write of writes) {
    if (!await store.replace(write.name, write, seen.get(write.name))) return false;
    // Read back for its new version. It also shows a lost write, on a server that ignores conditions.
    const stored = await readSmall(store, write.name);
    if (!stored?.bytes.equals(write.bytes)) return false;
    seen.set(write.name, stored);
  }
  return true;
}
