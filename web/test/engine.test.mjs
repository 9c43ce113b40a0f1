import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:net";
import { test } from "node:test";

import { launch, newProfile, skip } from "./chromium.mjs";
import { eventually, findRedis, start, startServer, token } from "./programs.mjs";

const redis = findRedis();

async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

test("two servers over one Redis", { skip: skip || redis.skip, timeout: 300_000 }, async (t) => {
  const port = await freePort();
  const engine = await start(redis.path, ["--bind", "127.0.0.1", "--port", String(port), "--save", ""], /ready to accept connections/i);
  const settings = { HEADCOUNT_STORE: `redis://127.0.0.1:${port}`, HEADCOUNT_RESP: "off" };
  const [one, two, browser] = await Promise.all([startServer(settings), startServer(settings), launch()]);
  t.after(() => browser.close().then(one.kill).then(two.kill).then(engine.kill));

  await t.test("their demos merge, exact counts too", async (step) => {
    const profile = await newProfile(step, browser);
    const pages = [await profile.newPage(), await profile.newPage()];
    await pages[0].goto(`${one.url}/demo`);
    await pages[1].goto(`${two.url}/demo`);
    await pages[0].fill("#elements", "apple pear");
    await pages[0].keyboard.press("Enter");
    await pages[1].click("[data-generate='100000']");
    for (const page of pages) {
      await eventually(() => page.textContent("#global-exact"), "100,002");
      assert.equal(await page.isVisible("#problem"), false);
    }
  });

  await t.test("the status page shows the engine, and no disk", async (step) => {
    const page = await (await newProfile(step, browser)).newPage();
    await page.goto(`${one.url}/dashboard#/status`);
    await page.getByLabel("Admin token", { exact: true }).fill(token);
    await page.keyboard.press("Enter");
    assert.match(await page.getByRole("group", { name: "Round trips" }).locator("strong").textContent(), /^[1-9][\d,]*$/);
    assert.equal(await page.getByText("Disk").count(), 0);
  });
});
