/** Each call of `stream` starts it afresh, so a request can be repeated. */
export interface StreamedBody {
  size: number;
  stream(): ReadableStream<Uint8Array>;
}

export type RequestBody = StreamedBody | Uint8Array<ArrayBuffer>;

export interface Route {
  /** Pass by any proxy. */
  isDirect: boolean;
  /** The CAs that the user names, as PEM. They are trusted beside the public ones, in place of the system's. */
  certificates?: string[];
}

/** The few things that Deno and Bun do differently, behind one interface. */
export interface Runtime {
  /** An exclusive flock(2) on a file or folder, without waiting. Throws if it cannot be opened. */
  tryLock(path: string): Disposable | "busy" | "unsupported";
  /** `fetch` that leaves a `Content-Encoding` undecoded. */
  fetch(
    url: URL,
    init: RequestInit & { headers: Record<string, string> },
    body: StreamedBody | undefined,
    route: Route,
  ): Promise<Response>;
  /** Each call gives the next chunk of a response's body, and then undefined. `size` is a hint. */
  readerOf(body: ReadableStream<Uint8Array>, size: number): () => Promise<Uint8Array | undefined>;
}
