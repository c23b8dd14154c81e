// The JSON that a vault holds. Fields that conta does not use are left out, and so ignored.
import * as v from "valibot";
import { DataError } from "../../../base/errors.ts";
import { isRecord, printable } from "../../../base/text.ts";
import { isSafeName } from "../../../worktree/names.ts";
import { OBJECT_ID } from "./names.ts";

const Id = v.pipe(v.string(), v.regex(OBJECT_ID));
const KeyId = v.pipe(v.string(), v.regex(/^[\w-]+$/));
const Count = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
const Path = v.pipe(
  v.string(),
  v.check((path) => path.split("/").every(isSafeName), "unsafe path"),
);

/** An object as a `Map`, because file names such as `__proto__` are its keys. */
function mapOf<Value extends v.GenericSchema>(
  value: Value,
  key: v.GenericSchema<string> = v.string(),
) {
  return v.pipe(
    v.custom<Record<string, unknown>>(isRecord),
    v.transform((object) => new Map<string, v.InferInput<Value>>(Object.entries(object))),
    v.map(key, value),
  );
}

export const Manifest = v.object({
  schema: v.literal("sgit_published_v1"),
  vault_id: v.string(),
  layout: v.optional(v.picklist(["flat", "api-path"]), "flat"),
  objects: v.array(v.object({ file_id: Path, size: Count, sha256: v.nullish(v.string()) })),
  commits: v.optional(v.array(Id), []),
});
export type Manifest = v.InferOutput<typeof Manifest>;

export const Ref = v.object({ commit_id: Id });
export const PublicKeyFile = v.object({ type: v.literal("public"), pem: v.string() });

export const BranchIndex = v.looseObject({
  features: v.optional(v.array(v.string()), []),
  branches: v.array(v.looseObject({
    branch_id: v.string(),
    head_ref_id: v.nullish(v.string()),
    public_key_id: v.nullish(KeyId),
  })),
});

const Signed = { author_key_id: v.nullish(KeyId), signature: v.nullish(v.string()) };

export const CommitObject = v.object({
  schema: v.literal("commit_v1"),
  tree_id: Id,
  parents: v.array(Id),
  timestamp_ms: v.pipe(Count, v.maxValue(8.64e15)),
  message_enc: v.nullish(v.string()),
  branch_id: v.nullish(v.string()),
  ...Signed,
});
export type Commit = v.InferOutput<typeof CommitObject> & { id: string };

export const TreeObject = v.object({
  schema: v.literal("tree_v1"),
  entries: v.array(v.union([
    v.object({
      blob_id: Id,
      tree_id: v.nullish(v.null()),
      name_enc: v.string(),
      size_enc: v.string(),
      content_hash_enc: v.string(),
      content_type_enc: v.nullish(v.string()),
      large: v.optional(v.boolean(), false),
    }),
    v.object({ blob_id: v.nullish(v.null()), tree_id: Id, name_enc: v.string() }),
  ])),
});

const MemberRow = v.object({
  name: v.string(),
  seq: Count,
  offset: Count,
  length: Count,
  sha256: v.string(),
});

export const IndexHeader = v.object({
  schema: v.literal("pack_index_v1"),
  kind: v.picklist(["commit", "snapshot"]),
  commit_id: Id,
  parents: v.array(Id),
  generation: Count,
  tree_id: Id,
  timestamp_ms: Count,
  data_packs: v.array(v.string()),
  /** The shipped form is turned into the spec's. */
  members: v.union([
    mapOf(v.tuple([Count, Count, Count, v.string()])),
    v.pipe(
      v.array(MemberRow),
      v.transform((rows) =>
        new Map(
          rows.map((
            { name, seq, offset, length, sha256 },
          ): [string, [number, number, number, string]] => [name, [seq, offset, length, sha256]]),
        )
      ),
    ),
  ]),
  ...Signed,
});
export type IndexHeader = v.InferOutput<typeof IndexHeader>;

/** A position in the header's `data_packs`, an offset and a length. */
const At = v.tuple([Count, Count, Count]);
export type At = v.InferOutput<typeof At>;

const FileFields = {
  size: Count,
  content_hash: v.string(),
  content_type: v.nullish(v.string(), "application/octet-stream"),
  large: v.optional(v.boolean(), false),
};
const FileInfo = v.object({ blob_id: Id, ...FileFields });
export type FileInfo = v.InferOutput<typeof FileInfo>;

const Totals = v.object({ files: Count, bytes: Count, folders: Count });
export type Totals = v.InferOutput<typeof Totals>;

export const FolderMember = v.object({
  schema: v.literal("folder_v1"),
  tree_id: Id,
  files: mapOf(v.object({ ...FileInfo.entries, at: v.nullish(At) })),
  dirs: mapOf(Id),
  tree_at: v.nullish(At),
  totals: Totals,
});
export type FolderMember = v.InferOutput<typeof FolderMember>;

const Change = v.variant("op", [
  v.object({
    path: Path,
    op: v.picklist(["A", "M"]),
    old_blob: v.nullish(Id),
    new_blob: Id,
    ...FileFields,
  }),
  v.object({ path: Path, op: v.literal("D"), old_blob: Id }),
]);
export type Change = v.InferOutput<typeof Change>;

export const ChangesMember = v.object({
  schema: v.literal("changes_v1"),
  commit_id: Id,
  changes: v.array(Change),
});
export const FlatMember = v.object({
  version: v.literal(2),
  tree_id: Id,
  flat: mapOf(FileInfo, Path),
});
export const BlobPathsMember = mapOf(v.array(Path));
export const FileCommitsMember = mapOf(v.array(Id));

/** What a later release wrote. An index that has it is passed over, and is not damage. */
export class NewerSchemaError extends DataError {}

export function parseJson(bytes: Uint8Array, what: string): unknown {
  try {
    return JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    throw new DataError(`${what} is not JSON`);
  }
}

export function conform<Schema extends v.GenericSchema>(
  schema: Schema,
  value: unknown,
  what: string,
): v.InferOutput<Schema> {
  const result = v.safeParse(schema, value, { abortEarly: true });
  if (result.success) return result.output;
  const field = v.getDotPath(result.issues[0]) ?? "its form";
  if (field === "schema" || field === "version") {
    throw new NewerSchemaError(`${what} has a schema that this conta does not know`);
  }
  throw new DataError(`${what} is malformed at ${printable(field)}`);
}

export function decode<Schema extends v.GenericSchema>(
  schema: Schema,
  bytes: Uint8Array,
  what: string,
): v.InferOutput<Schema> {
  return conform(schema, parseJson(bytes, what), what);
}
