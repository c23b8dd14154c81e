import type { Backend } from "../../backends/backend.ts";
import type { Services } from "../../cache/services.ts";
import { planCopy } from "../../store/copy.ts";
import type { LocalFiles, Plan } from "./plan.ts";

export function planStore(
  files: LocalFiles,
  backend: Backend,
  services: Services,
): Plan | undefined {
  const copy = planCopy(files.folder, files.names, backend, services);
  if (!copy) return undefined;
  const { content, catalogues, remade, finish } = copy;
  return { parcels: content, later: catalogues, remade, finish, mutable: [], writes: () => [] };
}
