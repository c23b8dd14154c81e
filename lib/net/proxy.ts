/** Whether `NO_PROXY` has this URL go direct. Each runtime misses some of these forms. */
export function bypassesProxy(url: URL, noProxy: readonly string[]): boolean {
  const host = url.hostname.replace(/^\[|\]$|\.$/g, "");
  const port = url.port || (url.protocol === "https:" ? "443" : "80");
  return noProxy.map((entry) => entry.toLowerCase()).some((entry) => {
    if (entry === "*") return true;
    if (entry.includes("/")) return isInSubnet(host, entry);
    const [, name = entry, entryPort = port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
    const domain = name.replace(/^\*?\.|^\[|\]$|\.$/g, "");
    return entryPort === port && (host === domain || host.endsWith(`.${domain}`));
  });
}

function isInSubnet(host: string, subnet: string): boolean {
  const { BlockList, isIP } = process.getBuiltinModule("node:net");
  const [address, bits] = subnet.split("/");
  const version = isIP(address);
  if (version === 0 || isIP(host) !== version || !(Number(bits) <= (version === 4 ? 32 : 128))) {
    return false;
  }
  const list = new BlockList();
  list.addSubnet(address, Math.max(0, Math.floor(Number(bits))), `ipv${version === 4 ? 4 : 6}`);
  return list.check(host, `ipv${version === 4 ? 4 : 6}`);
}
