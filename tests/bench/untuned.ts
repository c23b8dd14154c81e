// Cold downloads of data that conta was not tuned on, through the command line and the library.
import { blob, noise, sha256 } from "../support/blobs.ts";
import { CLEAN_UP, GZIP, libraryPath, pipeline, RAW } from "./downloads.ts";
import { type Contestant, csv, MIB, models, type Rig, table } from "./rig.ts";

const ROUNDS = 3;

export async function untuned(rig: Rig): Promise<void> {
  const interfaces = new Map([
    ["`path`", (conta: string): string => `${conta} path`],
    ["`resolve()`", libraryPath(rig)],
  ]);
  async function compare(what: string, peer: Contestant, ours: Contestant): Promise<void> {
    for (const [name, command] of interfaces) {
      await rig.compare(`${name}, ${what}`, "", peer, (conta) => ({
        ...ours,
        command: `${command(conta)} ${ours.command}`,
        prepare: CLEAN_UP,
      }), ROUNDS);
    }
  }
  async function oneFile(what: string, file: string, isGzip: boolean): Promise<void> {
    rig.env.CONTA_INDEX = await rig.publish(file, "", rig.path(file), isGzip ? "" : "--no-gzip");
    const hash = rig.text(`www/${file}/pins`).slice(0, 64);
    const sha1 = (await rig.sh(`openssl dgst -sha1 -r ${file}`)).out.slice(0, 40);
    const source = `curl -s ${rig.url}/${file}/data/${sha1}${isGzip ? ".gz | pigz -d" : ""}`;
    await compare(what, pipeline(source, file, hash), {
      command: hash,
      check: `cmp $(cat stdout) ${file}`,
      fetches: isGzip ? GZIP : RAW,
    });
  }

  table("Cold", "Peer", "Bun / peer", "Deno / peer", "Target");
  rig.write("text", csv(200 * MIB));
  await oneFile("200 MiB of text from gzip", "text", true);
  rig.write("noise", noise(200 * MIB, "noise"));
  await oneFile("200 MiB of noise", "noise", false);
  rig.write("part", models(128 * MIB));
  await rig.sh("for i in {1..16}; do cat part; done > huge");
  await oneFile("2 GiB of models", "huge", false);

  const tiny = Array.from({ length: 20_000 }, (_, at) => blob(`tiny/${at}`, sha256(`${at}`)));
  for (const { name, bytes } of tiny) rig.write(name, bytes);
  rig.env.CONTA_INDEX = await rig.publish("tiny", "", rig.path("tiny"), "--no-gzip");
  const urls = tiny.map(({ sha1 }) => `url=${rig.url}/tiny/data/${sha1}\noutput=file/${sha1}\n`);
  rig.write("curl.conf", urls.join(""));
  rig.write("sums", tiny.map(({ sha1, sha256 }) => `${sha256}  file/${sha1}\n`).join(""));
  await compare("20,000 tiny files", {
    command: "curl -s --parallel --parallel-max 16 -K curl.conf; sha256sum --quiet -c sums",
    prepare: `${CLEAN_UP}; mkdir file`,
  }, {
    command: "$(cut -c1-64 sums) 2> stderr",
    check: "cmp <(xargs sha256sum < stdout | cut -c1-64) <(cut -c1-64 sums)",
    fetches: RAW,
  });
}
