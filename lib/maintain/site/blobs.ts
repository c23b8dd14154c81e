// `site --with-blobs`: the files of local shards go into the site, and its index names them there.
import { fileURLToPath, pathToFileURL } from "node:url";
import { ContaError, DataError } from "../../base/errors.ts";
import { Findings } from "../../base/findings.ts";
import type { Reporter } from "../../base/reporter.ts";
import { quote } from "../../base/text.ts";
import { filesAtOnce } from "../../disk/limits.ts";
import { fillTemplate } from "../../formats/index/published.ts";
import { encodePath } from "../../net/location.ts";
import { FolderBackend } from "../../backends/folder.ts";
import { missingFrom, type Parcel, parcelOf, sendAll } from "../../backends/send.ts";
import { CODECS } from "../../streams/codecs.ts";
import { hashStream } from "../../streams/tee.ts";
import { type Built, generate, type Repository } from "../repository.ts";
import { BINARY_TYPE } from "../upload/plan.ts";
import { isLocalShard } from "./catalogue.ts";

/** Copies what the site lacks, and gives the index that it is to have. */
export async function takeInBlobs(
  folder: string,
  repository: Repository,
  reporter: Reporter,
): Promise<Built[]> {
  const parcels = new Map<string, Parcel>();
  const versions = repository.versions.map((version) => {
    const table = new Map(version.table);
    for (const [id, row] of table) {
      if (!isLocalShard(row)) continue;
      for (const parcel of parcelsOf(id, String(row.get("url")), repository)) {
        parcels.set(parcel.name, parcel);
      }
      // From version/N/generated/, where the index stands.
      table.set(id, new Map(row).set("url", `../../../blobs/${encodePath(id)}/{sha1}`));
    }
    return { ...version, table };
  });
  const store = new FolderBackend(pathToFileURL(folder), reporter);
  const jobs = filesAtOnce(16);
  await sendAll(store, await missingFrom(store, [...parcels.values()], jobs), jobs, reporter);
  return generate({ ...repository, versions }, new Findings());
}

function parcelsOf(id: string, template: string, { shards }: Repository): Parcel[] {
  return [...shards.get(id)?.values() ?? []].flatMap((record) =>
    CODECS.filter(({ key }) => record.size.has(key)).map((codec) => {
      const url = fillTemplate(template, record);
      if (!url) {
        throw new ContaError(
          `the shard ${quote(id)} has a "url" that is no template: mend shards.json`,
        );
      }
      const name = `blobs/${id}/${record.sha1}${codec.extension}`;
      return parcelOf(name, fileURLToPath(url) + codec.extension, BINARY_TYPE, async (bytes) => {
        const { sha256 } = await hashStream(bytes.pipeThrough(codec.decoder()), {
          sha256Only: true,
        });
        if (sha256 !== record.sha256) throw new DataError(`its content has the SHA-256 ${sha256}`);
      });
    })
  );
}
