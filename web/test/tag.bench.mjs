// Measures what the tag costs a page: its longest main-thread task, a visit's bytes and its downloads.

import { readdirSync, statSync } from "node:fs";

import { launch, skip } from "./chromium.mjs";
import { eventually, startServer } from "./programs.mjs";
import { serveTaggedSite, userAgent } from "./tagged-site.mjs";

const loads = 9;
const path = "/posts/second";

if (skip) {
  console.log(`Skipped: ${skip}`);
  process.exit();
}

const [server, browser] = await Promise.all([startServer(), launch()]);
const site = await serveTaggedSite(server, { body: '<b data-headcount="site-views"></b>' });

/** Loads the page with empty caches, and returns its longest task and the bytes of one more visit. */
async function measure(viewsBefore) {
  const profile = await browser.newContext({ userAgent });
  const page = await profile.newPage();
  const sent = [];
  page.on("websocket", (socket) => socket.on("framesent", ({ payload }) => sent.push(payload)));
  await page.goto(`${site.origin}/untagged`);
  await browser.startTracing(page, { categories: ["disabled-by-default-devtools.timeline", "devtools.timeline"] });
  await page.evaluate((tag) => document.body.append(document.createRange().createContextualFragment(tag)), site.tag);
  await eventually(site.online, 1);
  await eventually(async () => (await site.report("stats")).views, viewsBefore + 1);
  await page.evaluate((to) => history.pushState(null, "", to), path);
  await eventually(() => sent.some((message) => message.includes(path)), true);
  await eventually(async () => (await site.report("stats")).views, viewsBefore + 2);
  const { traceEvents } = JSON.parse(await browser.stopTracing());
  await profile.close();
  await eventually(site.online, 0);

  const { pid, tid } = traceEvents.find(({ name, args }) => name === "EvaluateScript" && args.data?.url?.endsWith("/headcount.js"));
  const tasks = traceEvents.filter((event) => event.name === "RunTask" && event.pid === pid && event.tid === tid);
  const longest = (field) => Math.max(...tasks.map((task) => task[field] ?? 0)) / 1000;
  return { wall: longest("dur"), cpu: longest("tdur"), bytes: sent.find((message) => message.includes(path)).length - path.length };
}

const runs = [];
while (runs.length < loads) runs.push(await measure(2 * runs.length));

function spread(field) {
  const sorted = runs.map((run) => run[field]).toSorted((a, b) => a - b);
  return `median ${sorted[loads >> 1].toFixed(1)} ms, worst ${sorted.at(-1).toFixed(1)} ms`;
}

console.log(`The tag in Chromium ${browser.version()}, unthrottled, ${loads} loads with empty caches`);
console.log(`Longest main-thread task: ${spread("wall")} (target: under 50 ms)`);
console.log(`  in CPU time: ${spread("cpu")}`);
console.log(`A visit, with its presence and one figure's watch: ${runs[0].bytes} bytes beyond its path (target: under 100)`);
const dist = new URL("../dist/", import.meta.url);
for (const name of readdirSync(dist, { recursive: true }).filter((file) => /(^headcount\.js|tag-\w+\.js|\.wasm)\.gz$/.test(file))) {
  console.log(`${name}: ${statSync(new URL(name, dist)).size} bytes`);
}

site.close();
await Promise.all([browser.close(), server.kill()]);
