import { loadModule } from "../sdk/load.ts";

/** Asks an empty module whether WebAssembly is allowed, before it downloads the real one. */
export async function loadModuleIfAllowed(server: string): Promise<WebAssembly.Module> {
  await WebAssembly.compile(Uint8Array.of(0, 97, 115, 109, 1, 0, 0, 0));
  return loadModule(server);
}
