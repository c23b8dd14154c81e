import type { Transport } from "./transport.ts";

export const HUGGING_FACE = "https://huggingface.co";

/** Sends what is meant for Hugging Face to `endpoint`, as `HF_ENDPOINT` does in its own tools. */
export function withHubEndpoint(inner: Transport, endpoint: URL): Transport {
  return async (request) => {
    if (request.url.origin !== HUGGING_FACE) return await inner(request);
    const url = new URL(endpoint);
    url.pathname = url.pathname.replace(/\/+$/, "") + request.url.pathname;
    url.search = request.url.search;
    return { ...await inner({ ...request, url }), url: request.url };
  };
}
