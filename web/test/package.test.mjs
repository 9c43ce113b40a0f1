// Installs the npm package in an empty project, and uses it as an application would.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { readdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { build, createServer, preview } from "vite";

import { launch, newProfile, skip } from "./chromium.mjs";
import { startServer, temporaryFolder, token } from "./programs.mjs";

const root = temporaryFolder();
const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const run = async (program, ...args) => (await promisify(execFile)(program, args, { cwd: root })).stdout.trim();
const write = (name, text) => writeFile(join(root, name), text);

let server, browser;
before(async () => {
  await install();
  server = await startServer();
  if (!skip) browser = await launch();
});
after(() => Promise.all([server?.kill(), browser?.close()]));

async function install() {
  await run(process.execPath, here("../npm/pack.mjs"), root);
  const [tarball] = await readdir(root);
  await write("package.json", '{"type": "module"}');
  await run("npm", "install", "--offline", "--no-audit", "--no-fund", `./${tarball}`);
}

const counting = (key) => `
  import { connect } from "headcount";
  const hc = await connect({ server: "${server.url}", token: "${token}" });
  hc.hll("${key}").add("a", "b", "c");
  const count = await hc.count("${key}");
  await hc.close();`;

test("counts in Node, with the package's own module", async () => {
  const refusingDownloads = `
    const { fetch } = globalThis;
    globalThis.fetch = (url, options) => (String(url).endsWith(".wasm") ? Promise.reject(new Error(url)) : fetch(url, options));`;
  await write("node.js", `${refusingDownloads} ${counting("node")} console.log(count);`);
  assert.equal(await run(process.execPath, "node.js"), "3");
  assert.equal(await server.pfcount("node"), 3);
});

test("has types that take right calls and refuse wrong ones", async () => {
  await write("typed.ts", `${counting("typed")}\nconst text: string = count;\nhc.hll("a").add(true);
    hc.follow("a").subscribe(({ set }) => set.includes(1));
    const won: string = await hc.bitmap("a").claim(1);`);
  const checked = run(here("../node_modules/.bin/tsc"), "--strict", "--noEmit", "--module", "nodenext", "typed.ts");
  await assert.rejects(checked, ({ stdout }) => {
    assert.deepEqual(stdout.match(/TS\d+/g), ["TS2322", "TS2345", "TS2322"], stdout);
    return true;
  });
});

const loopback = { host: "127.0.0.1", port: 0 };
const config = { root, configFile: false, logLevel: "warn", server: loopback, preview: loopback };
const modes = {
  build: () => build(config).then(() => preview(config)),
  dev: async () => (await createServer(config)).listen(),
};

for (const [mode, serve] of Object.entries(modes)) {
  test(`counts under Vite's ${mode}, with the package's own module`, { skip }, async (t) => {
    await write("index.html", '<!doctype html><script type="module" src="/page.js"></script>');
    await write("page.js", `${counting(mode)} document.body.innerHTML = "<output>" + count + "</output>";`);
    const vite = await serve();
    t.after(() => vite.close());
    const page = await (await newProfile(t, browser)).newPage();
    const modules = new Set();
    page.on("request", (request) => request.url().includes(".wasm") && modules.add(new URL(request.url()).origin));
    await page.goto(vite.resolvedUrls.local[0]);
    assert.equal(await page.textContent("output"), "3");
    assert.deepEqual([...modules], [new URL(page.url()).origin]);
    assert.equal(await server.pfcount(mode), 3);
  });
}
