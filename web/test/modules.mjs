// The module as it is shipped, and as the builder makes it with other runtimes.

import { execFile } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

import { temporaryFolder } from "./programs.mjs";

const assets = new URL("../dist/assets/", import.meta.url);

export const shipped = readFileSync(new URL(readdirSync(assets).find((name) => name.endsWith(".wasm")), assets));

/** Returns the module's bytes. Under a Go that cannot build the small runtime, it skips the test and returns nothing. */
export async function build(t, runtime, program = "./wasm") {
  const path = join(temporaryFolder(), "module.wasm");
  const flags = ["-runtime", runtime, "-program", program, "-module", path];
  try {
    await promisify(execFile)("go", ["run", "./web/internal/build", ...flags], { cwd: fileURLToPath(new URL("../..", import.meta.url)) });
  } catch (error) {
    if (process.env.CI === "true" || !error.stderr?.includes("the small runtime supports")) throw error;
    return t.skip(error.stderr);
  }
  return readFileSync(path);
}

/** Gives a module's memory a maximum, in pages of 64 KiB. Both numbers must be below 128. */
export function withMemoryLimit(module, pages) {
  for (let at = 8; ; ) {
    const id = module[at++];
    if (id === 5) return Buffer.concat([module.subarray(0, at), Buffer.from([4, 1, 1, module[at + 3], pages]), module.subarray(at + 4)]);
    let size = 0;
    for (let shift = 0, more = true; more; shift += 7) [size, more] = [size + ((module[at] & 127) << shift), module[at++] > 127];
    at += size;
  }
}

/** Runs module-host.mjs's runSeeded on the shipped module, in a page of Playwright's or Puppeteer's. */
export function runSeededIn(page, seed, calls) {
  const host = `data:text/javascript;base64,${readFileSync(new URL("module-host.mjs", import.meta.url)).toString("base64")}`;
  return page.evaluate(async ([source, encoded, ...args]) => {
    const module = await WebAssembly.compile(Uint8Array.from(atob(encoded), (letter) => letter.charCodeAt(0)));
    return (await import(source)).runSeeded(module, ...args);
  }, [host, shipped.toString("base64"), seed, calls]);
}
