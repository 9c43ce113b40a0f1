import assert from "node:assert/strict";
import { test } from "node:test";

import { launch, skip } from "./chromium.mjs";
import { eventually, startServer, token } from "./programs.mjs";
import { serveTaggedSite, userAgent } from "./tagged-site.mjs";

test("the demo, the dashboard and the tag work under a path prefix", { skip, timeout: 120_000 }, async (t) => {
  const [server, browser] = await Promise.all([startServer({ HEADCOUNT_PATH_PREFIX: "/stats" }), launch()]);
  const blog = await serveTaggedSite(server);
  t.after(() => browser.close().then(server.kill).then(blog.close));
  const profile = await browser.newContext({ userAgent });
  const { origin } = new URL(server.url);
  const strays = [];
  profile.on("request", (request) => request.url().startsWith(origin) && !request.url().startsWith(server.url) && strays.push(request.url()));
  const page = await profile.newPage();

  await page.goto(`${origin}/stats`);
  await page.fill("#elements", "apple pear");
  await page.keyboard.press("Enter");
  await eventually(() => server.pfcount("demo:hll:lobby"), 2);

  await page.goto(`${origin}/stats/dashboard/#/sites`);
  await page.getByLabel("Admin token", { exact: true }).fill(token);
  await page.keyboard.press("Enter");
  await page.getByText(blog.id).first().waitFor();
  assert.deepEqual((await profile.cookies()).map((cookie) => cookie.path), ["/stats/v1"]);

  await page.goto(blog.origin);
  await eventually(() => blog.totals(), "1/1");
  assert.deepEqual(strays, []);
});
