// What was released keeps working: programs, the scripts that browsers cache, and what they stored.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { pathToFileURL } from "node:url";
import { gunzipSync } from "node:zlib";

import { launch, newProfile, skip } from "./chromium.mjs";
import { connectClients, dumpStorage, readFixture, recordedServer, restoreStorage, serveSite, storingClients } from "./format1-fixtures.mjs";
import { expectedResults, useEveryCall } from "./format1-program.mjs";
import { eventually, startServer, temporaryFolder, token } from "./programs.mjs";
import { userAgent } from "./tagged-site.mjs";

const releasedScript = (name) => gunzipSync(readFixture(`${name}.gz`));
const lacking = (list, names) => `${readFixture(list)}`.trim().split("\n").filter((name) => !names.includes(name));

async function totals(site) {
  const { visitors, views } = await site.report("stats");
  return `${visitors}/${views}`;
}

describe("the release", { timeout: 180_000, concurrency: 2 }, () => {
  let server, browser;
  before(async () => ([server, browser] = await Promise.all([startServer(), skip ? undefined : launch()])));
  after(() => Promise.all([browser?.close(), server?.kill()]));

  const programInput = (script, site) => ({ script, server: server.url, token, site: site.id, jwt: site.jwtOf("ann") });

  /** A browser that has some released scripts in its cache. Their hashed files are gone, as after any later build. */
  async function profileWith(t, ...cached) {
    const profile = await newProfile(t, browser, { userAgent });
    await profile.route(/\/headcount\.m?js$|\/assets\//, (route) => {
      const name = route.request().url().split("/").at(-1).replace(/-\w+/, "");
      if (!cached.includes(name)) return route.fulfill({ status: 404 });
      return route.fulfill({ body: releasedScript(name), contentType: "text/javascript", headers: { "Access-Control-Allow-Origin": "*" } });
    });
    return profile;
  }

  async function restoredProfile(t, site, fixture) {
    const profile = await newProfile(t, browser, { userAgent });
    await restoreStorage(await site.open(profile, "/untagged"), JSON.parse(`${readFixture(fixture)}`.replaceAll(recordedServer, server.url)));
    return profile;
  }

  test("its calls all work in today's SDK", async () => {
    const { names, results } = await useEveryCall(programInput(new URL("../dist/headcount.mjs", import.meta.url).href, await serveSite(server, "calls")));
    assert.deepEqual(lacking("sdk-calls.txt", names), []);
    assert.deepEqual(results, expectedResults);
  });

  test("its SDK runs today's module in Node", async () => {
    const script = join(temporaryFolder(), "headcount.mjs");
    writeFileSync(script, releasedScript("headcount.mjs"));
    const { results } = await useEveryCall(programInput(pathToFileURL(script).href, await serveSite(server, "node")));
    assert.deepEqual(results, expectedResults);
  });

  test("its SDK runs today's module in a browser", { skip }, async (t) => {
    const site = await serveSite(server, "browser");
    const page = await site.open(await profileWith(t, "headcount.mjs"), "/untagged");
    const { results } = await page.evaluate(useEveryCall, programInput(`${server.url}/headcount.mjs`, site));
    assert.deepEqual(results, expectedResults);
  });

  test("its tag counts with the loader alone", { skip }, async (t) => {
    const site = await serveSite(server, "loader");
    const page = await site.open(await profileWith(t, "headcount.js"), "/");
    await page.evaluate(() => headcount.event("signup"));
    await eventually(() => page.textContent("b"), "1");
    await eventually(async () => (await site.report("events")).events[0]?.name, "signup");
  });

  test("its tag runs today's module", { skip }, async (t) => {
    const site = await serveSite(server, "tag");
    const profile = await profileWith(t, "headcount.js", "tag.js");
    // Without this, a tag that could not start the module would pass by posting.
    await profile.route(/\/v1\/sync$|\/counts\?|\/checkins$/, (route) => route.abort());
    const page = await site.open(profile, "/");
    await eventually(() => page.textContent("b"), "1");
    assert.deepEqual(await page.evaluate((jwt) => (headcount.signIn(jwt), headcount.checkIn()), site.jwtOf("ann")), { event: "check-in", first: true });
  });

  test("today's SDK and tag deliver what it left unsent, as the same visitor", { skip }, async (t) => {
    const site = await serveSite(server, "blog");
    const page = await site.open(await restoredProfile(t, site, "unsent.json"), "/today");
    await connectClients(page, server, storingClients(site, token));
    await page.evaluate((jwt) => headcount.signIn(jwt), site.jwtOf("cy"));
    await eventually(() => totals(site), "1/2");
    await eventually(async () => (await site.report("active?event=lesson&list=true")).users.toSorted().join(), "ann,bob,cy");
    await page.evaluate(() => Promise.all(Object.values(clients).map((client) => client.flush())));
    const counts = await page.evaluate(() => Promise.all(["hits", "bits", "blog:q:anonymous", "blog:q:named"].map((key) => clients.backend.count(key))));
    assert.deepEqual(counts, [11, 1, 2, 1]);
    await eventually(async () => (await dumpStorage(page)).stores.flatMap((store) => store.entries).length, 0);
    assert.deepEqual(await page.evaluate(() => heard), ["user: lesson"]);
  });

  test("today's tag has its calls, and keeps to its opt-out", { skip }, async (t) => {
    const site = await serveSite(server, "opted-out");
    const profile = await restoredProfile(t, site, "opted-out.json");
    const [page] = await Promise.all([site.open(profile, "/"), profile.waitForEvent("console", (line) => line.text().includes("opted out"))]);
    await eventually(() => page.textContent("b"), "0");
    assert.deepEqual(lacking("tag-calls.txt", await page.evaluate(() => Object.keys(headcount))), []);
  });
});
