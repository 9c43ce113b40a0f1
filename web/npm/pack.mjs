// Packs the SDK that is in web/dist, with its module and types. Usage: node pack.mjs FOLDER

import { execFileSync, spawnSync } from "node:child_process";
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const web = fileURLToPath(new URL("..", import.meta.url));

function version() {
  const described = spawnSync("git", ["describe", "--tags", "--match", "v[0-9]*.*.*"], { cwd: web, encoding: "utf8" });
  return described.status === 0 ? described.stdout.trim().slice(1) : "0.0.0";
}

function addCode(folder) {
  const script = readFileSync(join(web, "dist/headcount.mjs"), "utf8");
  const mentions = script.match(/"assets\/headcount-[0-9a-f]+\.wasm"/g) ?? [];
  if (mentions.length !== 1) throw new Error(`web/dist/headcount.mjs names its module ${mentions.length} times, not once`);
  // Bundlers take a file along only if it is named in just this form.
  writeFileSync(join(folder, "headcount.mjs"), script.replace(mentions[0], 'new URL("./headcount.wasm",import.meta.url).href'));
  copyFileSync(join(web, "dist", JSON.parse(mentions[0])), join(folder, "headcount.wasm"));
}

function addTypesAndManifest(folder) {
  const tsc = join(web, "node_modules/.bin/tsc");
  execFileSync(tsc, ["-p", join(web, "npm"), "--outDir", join(folder, "types")], { stdio: "inherit" });
  const types = "./types/index.d.ts";
  const manifest = {
    name: "headcount",
    version: version(),
    description: "Counts distinct things on the device, and syncs the sketches with a Headcount server.",
    type: "module",
    types,
    exports: { ".": { types, default: "./headcount.mjs" } },
    sideEffects: false,
    engines: { node: ">=20" },
  };
  writeFileSync(join(folder, "package.json"), `${JSON.stringify(manifest, null, 2)}\n`);
  copyFileSync(join(web, "../docs/reference/sdk.md"), join(folder, "README.md"));
}

const [destination] = process.argv.slice(2);
if (!destination) throw new Error("usage: node pack.mjs FOLDER");
const draft = mkdtempSync(join(tmpdir(), "headcount-npm-"));
try {
  addCode(draft);
  addTypesAndManifest(draft);
  execFileSync("npm", ["pack", "--loglevel=error", "--pack-destination", resolve(destination)], { cwd: draft, stdio: "inherit" });
} finally {
  rmSync(draft, { recursive: true, force: true });
}
