// The host's own reason for a refusal, which often says more than its status.
import { ContaError, ignore } from "../base/errors.ts";
import { collect } from "../streams/bytes.ts";
import type { Reply, Request, Transport } from "./transport.ts";

const BODY_LIMIT = 16 * 1024;
const SHOWN_CHARACTERS = 200;
const ENTITIES: Record<string, string> = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };

/** Gives each error its `complaint`. It goes next to the wire, where it sees what must not be echoed. */
export function withComplaints(inner: Transport): Transport {
  return async (request) => {
    const reply = await inner(request);
    if (reply.status < 400) return reply;
    const header = reply.headers.get("x-error-message");
    const isXml = /\bxml\b/.test(reply.headers.get("content-type") ?? "");
    const text = header ?? (isXml ? errorIn(await shortText(reply)) : undefined);
    const body = isXml && !header ? ReadableStream.from<Uint8Array>([]) : reply.body;
    return { ...reply, body, complaint: text && withoutSecrets(text, request) };
  };
}

async function shortText({ body }: Reply): Promise<string> {
  const bytes = await collect(body, BODY_LIMIT).catch(ignore(ContaError));
  return bytes?.toString() ?? "";
}

/** The text of the first such element. S3's answers are flat, and conta needs three of their fields. */
export function xmlField(xml: string, name: string): string | undefined {
  return new RegExp(`<${name}>([^<]*)</${name}>`).exec(xml)?.[1].replace(
    /&(?:#(\d{1,4})|(amp|lt|gt|quot|apos));/g,
    (_all, number: string, name: string) => ENTITIES[name] ?? String.fromCharCode(Number(number)),
  );
}

/** An S3 error as "Code: Message". Its other fields may repeat the signature. */
export function errorIn(xml: string): string | undefined {
  if (!/<Error[\s>]/.test(xml)) return undefined;
  return [xmlField(xml, "Code"), xmlField(xml, "Message")].filter(Boolean).join(": ") || "an error";
}

function withoutSecrets(text: string, { url, headers = {} }: Request): string {
  const { authorization = "", "x-amz-security-token": sessionToken = "" } = headers;
  const [scheme, credential = ""] = authorization.split(" ");
  const secrets = [
    sessionToken,
    credential,
    /Signature=(\w+)/.exec(authorization)?.[1] ?? "",
    scheme === "Basic" ? Buffer.from(credential, "base64").toString().replace(/^.*?:/, "") : "",
    ...url.search.slice(1).split("&").map((part) => part.replace(/^[^=]*=(?=[^=])/, "")),
    ...url.searchParams.values(),
  ];
  let shown = text;
  // A shorter one would match by chance.
  for (const secret of secrets) if (secret.length >= 4) shown = shown.replaceAll(secret, "…");
  return shown.length > SHOWN_CHARACTERS ? `${shown.slice(0, SHOWN_CHARACTERS)}…` : shown;
}
