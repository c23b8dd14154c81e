import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ignoring, UNREACHABLE } from "../base/errors.ts";
import { quote } from "../base/text.ts";
import { namesIn, statIfAny } from "../disk/open_file.ts";
import { SourceError } from "./transport.ts";

export interface CertificateSettings {
  /** `SSL_CERT_FILE`, and the folders in `SSL_CERT_DIR`. */
  certFile: string | undefined;
  certFolders: readonly string[];
}

const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

/** The CAs that the user names, as PEM. Only an https request asks, so a mistake here stops no other. */
export function readCertificates(
  { certFile, certFolders }: CertificateSettings,
  url: URL,
): string[] {
  const read = (path: string): string[] =>
    (statIfAny(path)?.isFile() &&
      ignoring(UNREACHABLE, () => readFileSync(path, "latin1").match(CERTIFICATE))) || [];
  const inFile = certFile ? read(certFile) : [];
  if (certFile && inFile.length === 0) {
    const reason = `SSL_CERT_FILE is ${
      quote(certFile)
    }, which is missing or holds no PEM certificate: mend or unset it`;
    throw new SourceError(url, "permanent", reason);
  }
  const inFolders = certFolders.flatMap((folder) =>
    namesIn(folder).flatMap((name) => read(join(folder, name)))
  );
  return [...new Set([...inFile, ...inFolders])];
}
