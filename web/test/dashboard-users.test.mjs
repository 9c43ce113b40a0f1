import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { readFile } from "node:fs/promises";
import { test } from "node:test";

import { launch, newProfile, skip } from "./chromium.mjs";
import { eventually, startServer, token } from "./programs.mjs";

const markup = "<img src=x onerror=alert(1)> & #?";

function signed(secret, user) {
  const encode = (part) => Buffer.from(JSON.stringify(part)).toString("base64url");
  const claims = `${encode({ alg: "HS256", typ: "JWT" })}.${encode({ sub: user, exp: Math.floor(Date.now() / 1000) + 600 })}`;
  return `${claims}.${createHmac("sha256", secret).update(claims).digest("base64url")}`;
}

test("the dashboard's users and tokens", { skip, timeout: 300_000 }, async (t) => {
  const [server, browser] = await Promise.all([startServer(), launch()]);
  // A zone far from the site's shows any date that the browser shifts.
  const owner = await newProfile(t, browser, { permissions: ["clipboard-read", "clipboard-write"], timezoneId: "America/Los_Angeles" });
  t.after(() => browser.close().then(server.kill));

  const page = await owner.newPage();
  const open = (place) => page.goto(`${server.url}/dashboard#/${place}`);
  const card = (name) => page.getByRole("region", { name, exact: true });
  const press = (name, within = page) => within.getByRole("button", { name, exact: true }).click();
  const field = (label) => page.getByLabel(label, { exact: true });
  const sees = (text, within = page) => within.getByText(text).first().waitFor();
  const texts = async (selector) => (await page.locator(selector).allTextContents()).join("|");
  const confirm = (name) => press(name).then(() => press(name, page.getByRole("dialog")));
  const shop = (method, route, body) => server.call(method, `/v1/sites/shop${route}`, body);
  const status = async (bearer, method, route) => (await fetch(`${server.url}/v1/sites/${route}`, { method, headers: { Authorization: `Bearer ${bearer}` }, ...(method === "POST" && { body: "{}" }) })).status;
  async function copied(what) {
    await press(`Copy ${what}`);
    await sees("Copied");
    return page.evaluate(() => navigator.clipboard.readText());
  }

  await shop("PUT", "", {});
  await open("sites/shop/users");
  await field("Admin token").fill(token);
  await page.keyboard.press("Enter");
  await sees("No check-ins yet");
  const days = { "2020-01-30": ["a", "b", "c", markup], "2020-01-31": [markup], "2020-02-01": [markup, "d"], "2020-02-20": ["a"], "2020-06-10": ["d"], "2020-06-30": [markup] };
  await shop("POST", "/activity", { event: markup, days: Object.entries(days).map(([date, users]) => ({ date, users })) });

  await t.test("an old event opens on its own days, with its figures and cohorts", async () => {
    await page.reload();
    await eventually(() => texts(".figure strong"), "1|1|2|0");
    await eventually(() => texts(".heat tbody tr:first-child > *"), "Jan 2020|4|50.0% 2|0.0% 0|0.0% 0|0.0% 0|25.0% 1");
    await press("month", card("Active users"));
    await eventually(() => page.getByRole("slider").press("Home").then(() => page.getByRole("slider").getAttribute("aria-valuetext")).then((text) => text.replace(/\s/g, " ")), "Jan 30 – 31, 2020 (partial month): 4 active users");
    const [file] = await Promise.all([page.waitForEvent("download"), press("Download retention as CSV")]);
    assert.match(await readFile(await file.path(), "utf8"), /2020-01-01,4,2,0,0,0,1/);
    await press("day", card("Retention"));
    await eventually(() => texts(".heat tbody tr:first-child > :nth-child(-n+4)"), "Jan 30, 2020|4|25.0% 1|25.0% 1");
    await sees("This holds 92 days");
  });

  await t.test("a user's calendar has their days, fits a phone, and keeps their id as text", async () => {
    await field("User id").fill(markup);
    await page.keyboard.press("Enter");
    await eventually(() => texts(".month .active"), "30 active|31 active|1 active|30 active");
    assert.equal(await texts(".streaks dd"), "0 days|3 days|4 days");
    assert.equal(await page.locator(".month .active").first().evaluate((cell) => cell.cellIndex), 3, "30 January 2020 was a Thursday");
    await sees("Offline");
    assert.equal(await texts("main h3"), markup);
    assert.equal(await page.locator("main img").count(), 0);
    await page.setViewportSize({ width: 320, height: 640 });
    await eventually(() => page.evaluate(() => document.documentElement.scrollWidth > innerWidth), false);
  });

  await t.test("erasing asks first, and changes every figure", async () => {
    await press("Erase the user");
    await page.keyboard.press("Escape");
    assert.equal((await shop("GET", "/activity")).users, 5);
    await confirm("Erase the user");
    await sees("Erased");
    await eventually(() => texts(".figure strong"), "1|1|1|0");
    assert.equal((await shop("GET", "/activity")).users, 4);
  });

  await t.test("the secret that is shown signs users in, until it is rotated", async () => {
    await open("sites/shop/settings");
    await page.getByLabel("Users may undo").check();
    await press("Save", card("Users"));
    await sees("Saved");
    assert.equal((await shop("GET", "")).users_may_undo, true);
    await field("User ids").selectOption("integer");
    await press("Save", card("Users"));
    await sees("cannot change");

    await press("Reveal the secret");
    const jwt = signed(await copied("the secret"), "a");
    assert.equal(await status(jwt, "POST", "shop/checkins"), 200);
    await field("After rotating, accept the old one").selectOption("No longer");
    await confirm("Rotate the secret");
    await sees("Rotated");
    assert.equal(await status(jwt, "POST", "shop/checkins"), 401);
    assert.equal(await status(signed(await texts(".snippet code"), "a"), "POST", "shop/checkins"), 200);
  });

  await t.test("the picker changes the event", async () => {
    await open("sites/shop/users");
    await eventually(() => texts(".figure strong").then((figures) => figures.endsWith("|1|1|0")), true);
    assert.deepEqual([await field("Event").inputValue(), await field("Dates").inputValue()], ["check-in", "30d"]);
    await field("Event").selectOption(markup);
    await eventually(() => texts(".figure strong"), "1|1|1|0");
  });

  await t.test("a user who connects is shown online", async () => {
    await shop("PUT", "", { origins: ["*"] });
    const visitor = await owner.newPage();
    await visitor.goto(`${server.url}/headcount.js`);
    const options = { server: server.url, site: "shop", token: signed((await shop("GET", "/secret")).secret, "a") };
    await visitor.evaluate(async (given) => void (await (await import(`${given.server}/headcount.mjs`)).connect(given)), options);
    await eventually(async () => (await shop("GET", "/users/online")).count, 1);
    await open("sites/shop/users?user=a");
    await page.reload();
    await eventually(() => texts("h3 + .live"), "Online");
    await eventually(() => texts(".figure:last-child strong"), "1");
    await visitor.close();
  });

  await t.test("a token is shown once, keeps to its scope, and is revoked", async () => {
    await open("tokens");
    await sees("No tokens yet");
    await field("Name").fill(markup);
    await press("Create the token");
    await sees("Choose a site");
    await field("Site").selectOption("shop");
    await press("Create the token");
    const made = await copied("the token");
    assert.deepEqual([await status(made, "GET", "shop/activity"), await status(made, "GET", "demo/activity"), await status(made, "DELETE", "shop/users?user=a")], [200, 403, 403]);
    await page.reload();
    await sees(markup, card("In use"));
    assert.equal((await page.content()).includes(made), false);
    await confirm("Revoke");
    await sees("No tokens yet");
    assert.equal(await status(made, "GET", "shop/activity"), 401);
  });
});
