import { AwsV4Signer } from "aws4fetch";
import { urlBelow } from "../location.ts";
import { discard, type Reply, type Request, type Transport } from "../transport.ts";
import {
  type Access,
  accessFor,
  type AwsSettings,
  type Keys,
  type StoreSettings,
} from "./access.ts";
import { type Endpoint, httpUrlOf, isRegion } from "./address.ts";

const EMPTY_SHA256 = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";
/** How S3 answers a request that was made for another region than the bucket's. */
const WRONG_REGION = [301, 307, 400];

/** Turns a request for an `s3:` URL into a signed one for its endpoint. */
export function withS3(
  inner: Transport,
  aws: AwsSettings,
  stores: readonly StoreSettings[],
): Transport {
  const accesses = new Map<StoreSettings | undefined, Access>();
  const regions = new Map<string, string>();
  const signingKeys = new Map<string, ArrayBuffer>();

  async function send(request: Request, endpoint: Endpoint, keys?: Keys): Promise<Reply> {
    const url = httpUrlOf(request.url, endpoint);
    if (!keys) return await inner({ ...request, url });
    const { headers } = await new AwsV4Signer({
      ...keys,
      service: "s3",
      region: endpoint.region,
      method: request.method ?? "GET",
      url: url.href,
      // A request with a body brings its own digest.
      headers: { "x-amz-content-sha256": EMPTY_SHA256, ...request.headers },
      cache: signingKeys,
    }).sign();
    return await inner({ ...request, url, headers: Object.fromEntries(headers) });
  }

  return async (request) => {
    const bucket = request.url.host;
    const store = storeHolding(request.url, stores);
    const access = accesses.getOrInsertComputed(store, () => accessFor(aws, store));
    const region = regions.get(bucket) ?? access.region;
    const { keys, advice } = await access.signer();
    let reply = await send(request, { ...access, region }, keys);
    const actual = reply.headers.get("x-amz-bucket-region") ?? region;
    if (WRONG_REGION.includes(reply.status) && actual !== region && isRegion(actual)) {
      await discard(reply);
      regions.set(bucket, actual);
      reply = await send(request, { ...access, region: actual }, keys);
    }
    return {
      ...reply,
      url: request.url,
      realm: keys && bucket,
      accessAdvice: advice,
    };
  };
}

/** The one with the longest prefix. */
function storeHolding(url: URL, stores: readonly StoreSettings[]): StoreSettings | undefined {
  return stores.filter((store) => url.href.startsWith(urlBelow(store.url, "").href))
    .sort((a, b) => b.url.href.length - a.url.href.length)[0];
}
