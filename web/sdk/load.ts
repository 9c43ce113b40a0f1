import { wrapError } from "./errors.ts";

/** The module's content-hashed path, set by the build. */
declare const HASHED_MODULE: string;

const compiled = new Map<string, Promise<WebAssembly.Module>>();

/** Compiles the module once for all of a server's clients. A failure is not remembered. */
export function loadModule(server: string): Promise<WebAssembly.Module> {
  let module = compiled.get(server);
  if (!module) {
    module = compileFirstFound(server);
    compiled.set(server, module);
    module.catch(() => compiled.delete(server));
  }
  return module;
}

async function compileFirstFound(server: string): Promise<WebAssembly.Module> {
  const candidates: [string, string][] = [
    [HASHED_MODULE, import.meta.url],
    ["headcount.wasm", import.meta.url],
    ["headcount.wasm", `${server}/`],
  ];
  let failure: unknown;
  for (const [path, base] of candidates) {
    try {
      return await compile(new URL(path, base));
    } catch (cause) {
      failure = cause;
    }
  }
  throw wrapError("module_unavailable", `cannot load headcount.wasm from beside the script or from ${server}`, failure);
}

async function compile(url: URL): Promise<WebAssembly.Module> {
  if (url.protocol === "file:") {
    // A computed name keeps bundlers for browsers from resolving it.
    const files = ["node", "fs/promises"].join(":");
    const { readFile } = (await import(files)) as { readFile(url: URL): Promise<BufferSource> };
    return WebAssembly.compile(await readFile(url));
  }
  const response = await fetch(url);
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  // Streaming needs the exact media type, which a host of a copy may not send.
  if (response.headers.get("Content-Type") === "application/wasm") return WebAssembly.compileStreaming(response);
  return WebAssembly.compile(await response.arrayBuffer());
}
