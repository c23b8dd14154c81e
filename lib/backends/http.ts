// A web server that takes PUT. WebDAV servers often write in place and ignore conditions, so
// there a file is staged under another name and moved, and replacing takes the server's lock.
import { basename } from "node:path";
import { lazy } from "../base/concurrency.ts";
import { ignore } from "../base/errors.ts";
import { withoutLogin } from "../base/text.ts";
import { temporaryName } from "../disk/temporaries.ts";
import { statusFailure } from "../net/diagnosis.ts";
import type { Span } from "../net/headers.ts";
import { urlBelow } from "../net/location.ts";
import type { Network } from "../net/network.ts";
import { isPresent, probe } from "../net/probe.ts";
import {
  discard,
  NotServedError,
  type Reply,
  SourceError,
  type Transport,
} from "../net/transport.ts";
import type { RequestBody } from "../platform/runtime.ts";
import { sink } from "../streams/bytes.ts";
import {
  conditionOn,
  exchange,
  isNotFound,
  isSuccess,
  labelHeaders,
  persist,
  readAnswer,
  readRemote,
  removeRemote,
  statOf,
} from "./remote.ts";
import { isWholeMultistatus, parseMultistatus } from "./dav_listing.ts";
import {
  type Backend,
  bytesOf,
  isSameContent,
  type Labels,
  type Reader,
  readSmall,
  type Seen,
  type SmallFile,
  type Stat,
  type Upload,
} from "./backend.ts";

/** Up to this size a body is checked in memory, and sent in one piece. */
const SMALL_BYTES = 1024 * 1024;
const LOCK_NAME = ".conta-dav-lock";
/** A killed writer's lock lapses after this. */
const LOCK_SECONDS = 20;
const LOCK_REQUEST = '<?xml version="1.0"?><lockinfo xmlns="DAV:">' +
  "<lockscope><exclusive/></lockscope><locktype><write/></locktype></lockinfo>";
/** How a server says that it lacks a method, or keeps it from this user. */
const NOT_OFFERED = [400, 403, 405, 501];

export class HttpBackend implements Backend {
  readonly #folders = new Map<string, Promise<void>>();
  #canMove = true;

  /** The WebDAV classes that the server claims. */
  readonly #classes = lazy(async () => {
    const reply = await exchange(this.network, { url: this.#at(""), method: "OPTIONS" })
      .catch(ignore(SourceError));
    return reply?.headers.get("dav")?.split(/\s*,\s*/) ?? [];
  });

  constructor(readonly url: URL, private readonly network: Network) {}

  async stat(name: string): Promise<Stat | undefined> {
    const url = this.#at(name);
    const reply = await persist(this.network, url, (channel) => probe(channel.retrying(), url));
    if (isNotFound(reply)) return undefined;
    if (!isPresent(reply)) throw statusFailure(url, reply);
    // A login page would otherwise pass for every file, and nothing would be sent.
    const isPage = /^text\/html/i.test(reply.headers.get("content-type") ?? "");
    if (isPage && !reply.url.pathname.endsWith(`/${basename(name)}`)) {
      const reason = `redirected to an HTML page on ${reply.url.host}, which may be a login`;
      throw new SourceError(url, "permanent", reason);
    }
    return statOf(reply);
  }

  async list(folder: string): Promise<Map<string, number> | undefined> {
    const request = { url: this.#at(`${folder}/`), method: "PROPFIND", headers: { depth: "1" } };
    // A server may break off when a file goes while it is listing.
    const { status, text } = await readAnswer(this.network, request, 207, isWholeMultistatus);
    if (status === 207) return parseMultistatus(text);
    // Many servers say "not found" to a method that they do not know.
    return status === 404 && (await this.#classes()).length > 0 ? new Map() : undefined;
  }

  read<T>(name: string, consume: Reader<T>, span?: Span): Promise<T | undefined> {
    return readRemote(this.network, this, name, consume, span);
  }

  async create(name: string, upload: Upload, isDamaged = false): Promise<boolean> {
    const url = this.#at(name);
    const body = upload.size <= SMALL_BYTES ? await bytesOf(upload) : upload;
    let created = await this.#stageAndMove(url, body, upload, isDamaged);
    if (created === undefined) {
      // This server may keep half a body, so the bytes are checked before the first is sent.
      if (body === upload && !upload.bytes) await upload.stream().pipeTo(sink());
      if (!isDamaged && await this.stat(name)) return false;
      created = await this.#put(url, body, upload, isDamaged ? {} : conditionOn(undefined));
    }
    if (!created) return false;
    const stat = await this.stat(name);
    if (stat && (stat.size ?? upload.size) === upload.size) return true;
    const served = stat ? `serves ${stat.size} of its ${upload.size} bytes` : "does not serve it";
    throw new NotServedError(url, served);
  }

  remove(name: string): Promise<void> {
    return removeRemote(this.network, this.#at(name));
  }

  async replace(name: string, file: SmallFile, seen: Seen | undefined): Promise<boolean> {
    await using _lock = await this.#lock();
    if (!isSameContent(await readSmall(this, name), seen)) return false;
    const url = this.#at(name);
    // Under the lock nobody else writes. Without one, only a conditional PUT can tell.
    const moved = _lock && await this.#stageAndMove(url, file.bytes, file, true);
    return moved ?? await this.#put(url, file.bytes, file, conditionOn(seen));
  }

  #at(name: string): URL {
    return urlBelow(this.url, name);
  }

  /** False if the condition does not hold. */
  async #put(url: URL, body: RequestBody, labels: Labels, condition = {}): Promise<boolean> {
    const headers = { ...labelHeaders(labels), ...condition };
    const send = (): Promise<Reply> =>
      exchange(this.network, { url, method: "PUT", headers, body });
    let reply = await send();
    if (reply.status === 404 || reply.status === 409) {
      await this.#makeFolder(parentOf(url));
      reply = await send();
    }
    if (reply.status === 412) return false;
    if (!isSuccess(reply)) throw statusFailure(url, reply);
    return true;
  }

  /** Undefined if the server cannot. False if the name is taken and may not be overwritten. */
  async #stageAndMove(
    target: URL,
    body: RequestBody,
    labels: Labels,
    overwrite: boolean,
  ): Promise<boolean | undefined> {
    if (!this.#canMove || !(await this.#classes()).includes("1")) return undefined;
    // First, since a server that refuses a large body may hang up before it has said why.
    await this.#makeFolder(parentOf(target));
    const url = urlBelow(parentOf(target), `.conta-${temporaryName()}`);
    let isMoved = false;
    try {
      await this.#put(url, body, labels);
      const headers = { destination: withoutLogin(target.href), overwrite: overwrite ? "T" : "F" };
      const reply = await exchange(this.network, { url, method: "MOVE", headers });
      // A 207 lists what went wrong.
      isMoved = isSuccess(reply) && reply.status !== 207;
      if (isMoved || reply.status === 412) return isMoved;
      // With a 404 the move may have been made and its answer lost, which a plain PUT finds out.
      if (NOT_OFFERED.includes(reply.status)) this.#canMove = false;
      else if (reply.status !== 404) throw statusFailure(target, reply);
    } finally {
      if (!isMoved) {
        await exchange(this.network, { url, method: "DELETE" }).catch(ignore(SourceError));
      }
    }
  }

  /** A refusal is left for the PUT to report, since the folder may be there already. */
  #makeFolder(url: URL): Promise<void> {
    return this.#folders.getOrInsertComputed(url.href, async () => {
      if (url.pathname === "/") return;
      const { status } = await exchange(this.network, { url, method: "MKCOL" });
      if (status !== 404 && status !== 409) return;
      await this.#makeFolder(parentOf(url));
      await exchange(this.network, { url, method: "MKCOL" });
    });
  }

  /** Undefined if the server has no locks. */
  async #lock(): Promise<AsyncDisposable | undefined> {
    if (!(await this.#classes()).includes("2")) return undefined;
    const { clock } = this.network;
    const url = this.#at(LOCK_NAME);
    await this.#makeFolder(parentOf(url));
    const headers = { depth: "0", timeout: `Second-${LOCK_SECONDS}`, "content-type": "text/xml" };
    const request = { url, method: "LOCK", headers, body: Buffer.from(LOCK_REQUEST) };
    const giveUpAt = clock.now() + 3 * LOCK_SECONDS * 1000;

    // A busy lock is no failure of the host, so it is kept from the retry policy.
    const waiting: Transport = async (request) => {
      while (true) {
        const reply = await this.network.transport(request);
        if (reply.status !== 423 || clock.now() > giveUpAt) return reply;
        await discard(reply);
        await clock.sleep(100);
      }
    };
    const reply = await persist(this.network, url, (channel) => channel.retrying(waiting)(request));
    await discard(reply);
    const token = reply.headers.get("lock-token");
    if (!isSuccess(reply) || !token) return undefined;
    const unlock = { url, method: "UNLOCK", headers: { "lock-token": token } };
    return {
      [Symbol.asyncDispose]: async () =>
        void await exchange(this.network, unlock).catch(ignore(SourceError)),
    };
  }
}

/** With the slash at its end. */
function parentOf(url: URL): URL {
  const parent = new URL(url);
  parent.pathname = url.pathname.replace(/[^/]+\/?$/, "");
  return parent;
}
