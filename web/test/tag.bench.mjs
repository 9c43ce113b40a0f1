// Measures what the tag and the SDK cost a page. HEADCOUNT_PEER names another build to measure in turn with this one.

import { readdirSync, statSync } from "node:fs";

import { launch, skip } from "./chromium.mjs";
import { eventually, startServer, token } from "./programs.mjs";
import { serveTaggedSite, userAgent } from "./tagged-site.mjs";

const loads = 9;
const path = "/posts/second";

if (skip) {
  console.log(`Skipped: ${skip}`);
  process.exit();
}

const browser = await launch();

/** Runs measure on a page with empty caches, on the site's origin, with no tag yet. */
async function onNewPage({ site }, measure) {
  const profile = await browser.newContext({ userAgent });
  const page = await profile.newPage();
  await page.goto(`${site.origin}/untagged`);
  const figures = await measure(page, await profile.newCDPSession(page));
  await profile.close();
  await eventually(site.online, 0);
  return figures;
}

const addTag = (page, site) => page.evaluate((tag) => document.body.append(document.createRange().createContextualFragment(tag)), site.tag);

const visit = ({ site }) => async (page, devtools) => {
  const sent = [];
  page.on("websocket", (socket) => socket.on("framesent", ({ payload }) => sent.push(payload)));
  await page.evaluate(() => {
    const { instantiate } = WebAssembly;
    WebAssembly.instantiate = async (...args) => (globalThis.instance = await instantiate(...args));
  });
  const views = async () => (await site.report("stats")).views;
  const before = await views();
  await devtools.send("Emulation.setCPUThrottlingRate", { rate: 4 });
  await browser.startTracing(page, { categories: ["disabled-by-default-devtools.timeline", "devtools.timeline"] });
  await addTag(page, site);
  await eventually(site.online, 1);
  await eventually(views, before + 1);
  await page.evaluate((to) => history.pushState(null, "", to), path);
  await eventually(() => sent.some((message) => message.includes(path)), true);
  await eventually(views, before + 2);
  const { traceEvents } = JSON.parse(await browser.stopTracing());
  const { pid, tid } = traceEvents.find(({ name, args }) => name === "EvaluateScript" && args.data?.url?.endsWith("/headcount.js"));
  const tasks = traceEvents.filter((event) => event.name === "RunTask" && event.pid === pid && event.tid === tid);
  return {
    "The tag's longest task at a quarter of the processor's speed, ms (target: under 50)": Math.max(...tasks.map((task) => task.dur ?? 0)) / 1000,
    "A visit with its presence and one watch, bytes beyond its path (target: under 100)": sent.find((message) => message.includes(path)).length - path.length,
    "The instance's memory after it, MiB (target: at most 2)": (await page.evaluate(() => instance.exports.memory.buffer.byteLength)) / 2 ** 20,
  };
};

/** A count is live once a websocket has brought it. */
const firstCount = ({ site }, latency) => async (page, devtools) => {
  await devtools.send("Network.enable");
  await devtools.send("Network.emulateNetworkConditions", { offline: false, latency, downloadThroughput: 1_600_000 / 8, uploadThroughput: 750_000 / 8 });
  const connected = page.waitForEvent("websocket").then((socket) => socket.waitForEvent("framereceived"));
  const began = performance.now();
  await addTag(page, site);
  await connected;
  await page.waitForFunction(() => document.querySelector("b").textContent !== "");
  return { [`A first live count at 1.6 Mbit/s and ${latency} ms a request, ms${latency ? "" : " (target: under 1,200)"}`]: performance.now() - began };
};

const sdk = ({ server }) => (page) =>
  page.evaluate(async ([url, secret]) => {
    const { connect } = await import(`${url}/headcount.mjs`);
    const began = performance.now();
    const hc = await connect({ server: url, token: secret });
    const connecting = performance.now() - began;
    await hc.pause();
    const [sketch, bits, count] = [hc.hll("bench:h"), hc.bitmap("bench:b"), 1_000_000];
    const elements = Array.from({ length: count }, (_, i) => `user-${i}`);
    function nanosecondsEach(call) {
      const start = performance.now();
      for (let i = 0; i < count; i++) call(i);
      return ((performance.now() - start) * 1e6) / count;
    }
    return {
      "connect(), ms (target: 0.4 times the first release's)": connecting,
      "Adding an element, ns": nanosecondsEach((i) => sketch.add(elements[i])),
      "Setting a bit, ns": nanosecondsEach((i) => bits.set((i * 7919) % 10_000_000)),
    };
  }, [server.url, token]);

const builds = [];
for (const program of [undefined, ...(process.env.HEADCOUNT_PEER ? [process.env.HEADCOUNT_PEER] : [])]) {
  const server = await startServer({}, [], program);
  builds.push({ server, site: await serveTaggedSite(server, { body: '<b data-headcount="site-views"></b>' }), runs: new Map() });
  // The demo's history is generated in the background, and would take the processor.
  const yesterday = new Date(Date.now() - 86_400_000).toISOString().slice(0, 10);
  await eventually(async () => (await server.call("GET", "/v1/sites/demo-history/stats")).to >= yesterday, true);
}
for (let load = 0; load < loads; load++) {
  for (const build of builds) {
    for (const measure of [visit(build), firstCount(build, 0), firstCount(build, 150), sdk(build)]) {
      for (const [name, value] of Object.entries(await onNewPage(build, measure))) build.runs.set(name, [...(build.runs.get(name) ?? []), value]);
    }
  }
}

console.log(`Chromium ${browser.version()}: the median and the worst of ${loads} loads with empty caches`);
for (const name of builds[0].runs.keys()) {
  const sorted = builds.map(({ runs }) => runs.get(name).toSorted((a, b) => a - b));
  const [own, peer] = sorted.map((values) => `${values[loads >> 1].toFixed(1)}, ${values.at(-1).toFixed(1)}`);
  console.log(`${name}: ${own}${peer ? `; the peer ${peer}; ratio ${(sorted[0][loads >> 1] / sorted[1][loads >> 1]).toFixed(2)}` : ""}`);
}
const dist = new URL("../dist/", import.meta.url);
for (const name of readdirSync(dist, { recursive: true }).filter((file) => /(^headcount\.js|tag-\w+\.js|\.wasm)\.gz$/.test(file))) {
  console.log(`${name}: ${statSync(new URL(name, dist)).size} bytes`);
}

for (const { site } of builds) site.close();
await Promise.all([browser.close(), ...builds.map(({ server }) => server.kill())]);
