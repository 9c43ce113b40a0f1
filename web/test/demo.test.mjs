import assert from "node:assert/strict";
import { test } from "node:test";

import { launch, newProfile, skip } from "./chromium.mjs";
import { eventually, startServer } from "./programs.mjs";

const shows = (page, id, text) => eventually(() => page.textContent(`#${id}`), text);

async function type(page, text) {
  await page.fill("#elements", text);
  await page.keyboard.press("Enter");
}

test("the demo", { skip, timeout: 300_000 }, async (t) => {
  const [server, browser] = await Promise.all([startServer(), launch()]);
  t.after(() => browser.close().then(server.kill));

  await t.test("two windows merge, go offline and come back", async (step) => {
    const profile = await newProfile(step, browser);
    const complaints = [];
    profile.on("console", (message) => complaints.push(message.text()));
    const one = await profile.newPage();
    await one.goto(`${server.url}/demo`);
    await type(one, "apple, pear apple");
    const [two] = await Promise.all([profile.waitForEvent("page"), one.click("#second-window")]);
    await type(two, "pear plum");
    await shows(one, "global-estimate", "3");
    await shows(two, "global-exact", "3");
    await shows(one, "local-estimate", "2");

    await two.check("#offline");
    await type(two, "fig");
    await two.click("#bits button >> nth=0");
    await two.keyboard.press("ArrowDown");
    await two.keyboard.press("Space");
    await shows(two, "local-bits", "2");
    await shows(two, "connection", "Offline: changes wait here");
    assert.equal(await server.pfcount("demo:hll:lobby"), 3);
    await two.uncheck("#offline");
    await shows(one, "global-estimate", "4");
    await shows(one, "global-bits", "2");
    assert.deepEqual(await one.locator("#bits [aria-pressed=true]").allTextContents(), ["0", "8"]);
    await shows(one, "room-registers-used", "4");
    await shows(one, "registers-used", "2");

    const centreIsInked = () =>
      two.evaluate(() => {
        // Chromium warns of a canvas that is read often.
        const copy = new OffscreenCanvas(1, 1).getContext("2d");
        copy.drawImage(document.getElementById("canvas"), -500, -500);
        return copy.getImageData(0, 0, 1, 1).data[3] > 0;
      });
    await one.click("#canvas");
    await shows(two, "canvas-bits", "81");
    await eventually(centreIsInked, true);
    await two.check("#eraser");
    await two.press("#canvas", "ArrowLeft");
    await shows(one, "canvas-bits", "0");
    await eventually(centreIsInked, false);

    await Promise.all([one.waitForEvent("load"), one.click("#fresh-room")]);
    await shows(one, "global-estimate", "0");
    await one.click("[data-generate='100000']");
    await shows(one, "global-exact", "100,000");
    await shows(one, "global-estimate", await one.textContent("#local-estimate"));
    assert.match(await one.textContent("#bytes-sent"), /^\d+\.\d kB$/);
    assert.deepEqual([complaints, await one.isVisible("#problem")], [[], false]);
  });

  await t.test("a check-in waits offline, is first once, and adds to the streak", async (step) => {
    const page = await (await newProfile(step, browser)).newPage();
    await page.goto(`${server.url}/demo`);
    await shows(page, "streak", "0 days");
    await shows(page, "users-online", "1");
    const date = new Date(Date.now() - 86_400_000).toISOString().slice(0, 10);
    await server.call("POST", "/v1/sites/demo/checkins", { user: await page.textContent("#user"), date });
    await page.check("#offline");
    await page.click("#check-in");
    await shows(page, "check-in-answer", "Waiting for the server…");
    await page.uncheck("#offline");
    await shows(page, "check-in-answer", "Your first today.");
    await shows(page, "streak", "2 days");
    await page.click("#check-in");
    await shows(page, "check-in-answer", "Already checked in today.");
    assert.equal(await page.locator("#calendar .done").count(), 2);
  });

  await t.test("a double click is the day's first check-in, in both of the user's windows", async (step) => {
    const profile = await newProfile(step, browser);
    const windows = [await profile.newPage(), await profile.newPage()];
    for (const page of windows) {
      await page.goto(`${server.url}/demo`);
      await shows(page, "streak", "0 days");
    }
    await windows[0].dblclick("#check-in", { delay: 100 });
    for (const page of windows) {
      await shows(page, "streak", "1 day");
      assert.equal(await page.textContent("#check-in-answer"), "Your first today.");
    }
  });

  await t.test("the sketch works while sign-in fails, and sign-in is tried again", async (step) => {
    const page = await (await newProfile(step, browser)).newPage();
    await page.route("**/demo/sign-in", (route) => route.fulfill({ status: 502 }));
    await page.goto(`${server.url}/demo/#no-sign-in`);
    await shows(page, "check-in-answer", "Cannot sign in. Trying again…");
    await type(page, "apple pear");
    await page.click("[data-generate='1000']");
    await eventually(() => server.bitcount("demo:bits:no-sign-in:exact"), 1002);
    await page.unroute("**/demo/sign-in");
    await page.click("#check-in");
    await shows(page, "check-in-answer", "Your first today.");
    assert.equal(await page.isVisible("#problem"), false);
  });

  await t.test("fits a phone", async (step) => {
    const page = await (await newProfile(step, browser, { viewport: { width: 320, height: 640 } })).newPage();
    await page.goto(`${server.url}/demo`);
    await shows(page, "connection", "Connected by websocket");
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 320);
    await page.goto(`${server.url}/demo/blog/`);
    const [out, back] = await Promise.all(["out", "in"].map((choice) => page.locator(`[href="#headcount-opt-${choice}"]`).boundingBox()));
    assert.ok(back.y > out.y + out.height || back.x > out.x + out.width, "the opt-in link overlaps the opt-out link");
  });
});
