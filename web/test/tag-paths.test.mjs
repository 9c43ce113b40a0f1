import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";

import { launch, newProfile, skip } from "./chromium.mjs";
import { eventually, startServer } from "./programs.mjs";
import { serveTaggedSite, userAgent } from "./tagged-site.mjs";

const viewsOf = (path) => `<b data-headcount="page-views" data-path="${path}">?</b>`;
const posts = (count, prefix = "/posts/") => Array.from({ length: count }, (_, i) => viewsOf(prefix + i)).join("");
const texts = (page, selector = "b") => page.locator(selector).allTextContents();
const insert = (page, html) => page.evaluate((added) => document.body.insertAdjacentHTML("beforeend", added), html);

describe("the tag's data-path", { skip, timeout: 120_000, concurrency: 2 }, () => {
  let server, browser;
  before(async () => ([server, browser] = await Promise.all([startServer(), launch()])));
  after(() => Promise.all([browser?.close(), server?.kill()]));

  /** Opens a page of a new site. Trips holds each request and each message that names a post. */
  async function open(t, options, views = {}) {
    const [site, profile] = await Promise.all([serveTaggedSite(server, options), newProfile(t, browser, { userAgent })]);
    t.after(site.close);
    const setViews = (path, count) => server.call("PUT", `/v1/sites/${site.id}/starting`, { path, visitors: 3, views: count });
    for (const [path, count] of Object.entries(views)) await setViews(path, count);
    const [page, lines, trips] = [await profile.newPage(), [], []];
    page.on("console", (line) => line.text().startsWith("Headcount:") && lines.push(line.text()));
    page.on("request", (request) => request.postData()?.includes("/posts/") && trips.push("HTTP"));
    page.on("websocket", (socket) => socket.on("framesent", ({ payload }) => payload.includes("/posts/") && trips.push("websocket")));
    await page.goto(`${site.origin}/list`);
    return { page, lines, trips, setViews };
  }

  for (const [way, attributes] of Object.entries({ websocket: "", HTTP: 'data-engine="beacon"' })) {
    test(`${way}: 50 posts take one round trip, and later elements are filled too`, async (t) => {
      const { page, lines, trips, setViews } = await open(t, { attributes, body: posts(50) }, { "/posts/0": 7, "/posts/49": 12, "/论文": 5 });
      await eventually(async () => (await texts(page)).join(), `7,${"0,".repeat(48)}12`);
      assert.deepEqual(trips, [way]);

      await insert(page, `<p>${viewsOf("论文/")}${viewsOf("/list")}<b data-headcount="page-visitors" data-path="/posts/0#top"></b></p>`);
      await eventually(async () => (await texts(page, "p b")).join(), "5,1,3");
      await page.evaluate(() => (document.querySelector("p b").dataset.path = "/posts/49"));
      await eventually(() => page.textContent("p b"), "12");

      await setViews("/posts/0", 8);
      if (way === "websocket") await eventually(() => page.textContent("b"), "8");
      await setViews("/posts/49", 13);
      await page.evaluate(() => history.pushState(null, "", "/next"));
      await eventually(() => page.textContent("p b"), "13");
      assert.deepEqual(lines, []);
    });

    test(`${way}: 1,000 paths are filled, and what cannot be keeps its text`, async (t) => {
      const wrong = `${viewsOf("")}${viewsOf("http://")}<b data-headcount="site-views" data-path="/a">?</b>`;
      const body = `<i data-headcount="page-views"></i>${wrong}${posts(100, `/${"long".repeat(200)}`)}${posts(901)}`;
      const { page, lines } = await open(t, { attributes, body }, { "/posts/899": 9 });
      await eventually(() => page.textContent("i"), "1");
      await eventually(async () => (await texts(page)).join(""), `???${"0".repeat(999)}9?`);
      assert.match(lines.join("\n"), /^Headcount: no counts: data-path needs a path.*$/m);
    });

    test(`${way}: private counts stay private`, async (t) => {
      const { page, lines } = await open(t, { attributes, body: posts(2), public_counts: false }, { "/posts/0": 7 });
      await eventually(() => lines.length > 0, true);
      assert.match(lines.join("\n"), /^Headcount: no counts: .*public_counts.*$/);
      assert.deepEqual(await texts(page), ["?", "?"]);
    });
  }
});
