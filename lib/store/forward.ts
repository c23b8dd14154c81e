// Sends files from an outbox to a store as they are: no piece is cut or compressed again.
import { mapAhead, mapUntilFailure } from "../base/concurrency.ts";
import { DataError, ignore } from "../base/errors.ts";
import { type Task, totalSize } from "../base/reporter.ts";
import { type Entry, hasRecipe } from "../formats/bundles/catalogue.ts";
import { decodeAndCheck, type Piece, storedBytes } from "../formats/bundles/piece.ts";
import { type Role, tableSize } from "../formats/bundles/table.ts";
import { free } from "../streams/bytes.ts";
import { type BundleWriter, PIECES_HELD } from "./bundle_writer.ts";
import type { Outbox } from "./outbox.ts";
import type { Store } from "./store.ts";

/** Smaller bundles, as from many small adds, are joined on their way. */
const WORTH_SENDING_WHOLE = 1024 * 1024;
const AVERAGE_PIECE_BYTES = 64 * 1024;

/** A piece in the outbox, and where it has got to. */
interface Cargo {
  piece: Piece;
  role: Role;
  arrived?: Piece;
}

/** A file whose bundles are damaged is left out, and so is not among the writer's entries. */
export async function forward(
  outbox: Outbox,
  entries: readonly Entry[],
  store: Store,
  writer: BundleWriter,
  task: Task,
): Promise<void> {
  const { earlier } = outbox.notes();
  async function cargoOf(entry: Entry, parts: Map<string, Cargo>): Promise<Cargo[] | undefined> {
    if (!hasRecipe(entry)) {
      return [{ piece: entry.piece, role: entry.kind === "executable" ? entry.kind : "file" }];
    }
    const pieces = await outbox.file(entry).pieces().catch(ignore(DataError));
    // The store may have this very version, with one bundle damaged.
    const reusable = await store.reusablePieces([entry.hash, ...earlier.get(entry.hash) ?? []]);
    return pieces?.map((piece) => {
      const cargo = parts.getOrInsertComputed(piece.hash, () => ({ piece, role: "part" }));
      cargo.arrived ??= reusable.get(piece.hash) ?? writer.parts.get(piece.hash);
      return cargo;
    });
  }

  for (const batch of inBatches(entries)) {
    const parts = new Map<string, Cargo>();
    const cargoes = await mapUntilFailure(batch, 8, (entry) => cargoOf(entry, parts));
    const all = [...new Set(cargoes.flatMap((each) => each ?? []))];
    const due = all.filter(({ arrived }) => !arrived);
    task.advance(totalSize(batch) - totalSize(due.map(({ piece }) => piece)));
    await carry(outbox, due, writer, task);

    for (const [at, entry] of batch.entries()) {
      const pieces = cargoes[at]?.flatMap(({ arrived }) => arrived ?? []);
      if (!pieces || pieces.length !== cargoes[at]?.length) continue;
      if (hasRecipe(entry)) await writer.addLargeFile({ ...entry, pieces });
      else writer.addSmallFile(entry, pieces[0]);
    }
  }
}

/** In the order of the outbox, so that few bundles are shared by two batches. */
function* inBatches(entries: readonly Entry[]): Generator<Entry[]> {
  const byBundle = Map.groupBy(entries, ({ piece, needs }) => (needs.at(0) ?? piece.bundle).name);
  let [batch, pieces]: [Entry[], number] = [[], 0];
  for (const name of [...byBundle.keys()].sort()) {
    for (const entry of byBundle.get(name) ?? []) {
      pieces += Math.ceil(entry.size / AVERAGE_PIECE_BYTES);
      batch.push(entry);
    }
    if (pieces < PIECES_HELD) continue;
    yield batch;
    [batch, pieces] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}

async function carry(
  outbox: Outbox,
  due: readonly Cargo[],
  writer: BundleWriter,
  task: Task,
): Promise<void> {
  const byBundle = Map.groupBy(due, ({ piece }) => piece.bundle.name);
  const whole: { cargoes: Cargo[]; isSound: Promise<boolean> }[] = [];
  for (const name of [...byBundle.keys()].sort()) {
    const cargoes = byBundle.get(name)?.sort((a, b) => a.piece.start - b.piece.start) ?? [];
    const pieces = cargoes.map(({ piece }) => piece);
    const { bundle } = pieces[0];
    const isAllWanted = storedBytes(pieces) + tableSize(pieces.length) === bundle.size;
    if (isAllWanted && bundle.size >= WORTH_SENDING_WHOLE) {
      whole.push({ cargoes, ...await writer.sendWhole(bundle, outbox.pathOf(bundle)) });
    } else {
      await repack(outbox, cargoes, writer);
    }
    task.advance(totalSize(pieces));
  }
  for (const { cargoes, isSound } of whole) {
    if (await isSound) cargoes.forEach((cargo) => cargo.arrived = cargo.piece);
    else await repack(outbox, cargoes, writer);
  }
}

async function repack(
  outbox: Outbox,
  cargoes: readonly Cargo[],
  writer: BundleWriter,
): Promise<void> {
  async function read(cargo: Cargo): Promise<{ cargo: Cargo; stored: Uint8Array }> {
    const stored = await outbox.shelf.source.read(cargo.piece);
    const plain = await decodeAndCheck(cargo.piece, stored);
    if (plain !== stored) free(plain);
    return { cargo, stored };
  }
  for await (const sound of mapAhead(cargoes, 8, (each) => read(each).catch(ignore(DataError)))) {
    if (!sound) continue;
    const { cargo, stored } = sound;
    cargo.arrived = await writer.append(cargo.piece, cargo.role, stored);
    free(stored);
  }
}
