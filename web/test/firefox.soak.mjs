// The tag and the SDK in Firefox. Run it with `make soak-firefox`.

import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";

import { launch, newPage, skip } from "./firefox.mjs";
import { runSeeded } from "./module-host.mjs";
import { runSeededIn, shipped } from "./modules.mjs";
import { eventually, startServer } from "./programs.mjs";
import { serveTaggedSite } from "./tagged-site.mjs";

const body = '<b data-headcount="site-views"></b> <a href="#headcount-opt-out">Opt out</a>';
const shownViews = (page) => page.$eval("b", (element) => element.textContent);

describe("Firefox", { skip, timeout: 180_000 }, () => {
  let server, browser;
  before(async () => ([server, browser] = await Promise.all([startServer(), launch()])));
  after(() => Promise.all([browser?.close(), server?.kill()]));

  /** A new site, whose pages may write to the sketches SITE:hll:…, and a page in a new profile. */
  async function setUp(t, options) {
    const [site, page] = await Promise.all([serveTaggedSite(server, options), newPage(t, browser)]);
    t.after(site.close);
    await server.call("PUT", `/v1/sites/${site.id}`, {
      origins: [site.origin],
      public_counts: true,
      public: [{ prefix: `${site.id}:hll:`, type: "hll" }],
    });
    /** Opens a page without the tag, whose client is hc. */
    async function openWithSdk() {
      await page.goto(`${site.origin}/untagged`);
      await page.evaluate(async ([url, id]) => {
        const { connect } = await import(`${url}/headcount.mjs`);
        globalThis.hc = await connect({ server: url, site: id });
      }, [server.url, site.id]);
    }
    return { site, page, openWithSdk };
  }

  test("the tag counts by websocket, as one visitor, until the visitor opts out", async (t) => {
    const { site, page } = await setUp(t, { body });
    await page.goto(`${site.origin}/a`);
    await eventually(() => shownViews(page), "1");
    await page.reload();
    await page.evaluate(() => history.pushState(null, "", "/b"));
    await eventually(() => shownViews(page), "3");
    assert.deepEqual([await site.totals(), await site.views()], ["1/3", "/a 2, /b 1"]);
    page.on("dialog", (dialog) => dialog.accept());
    await page.click("a");
    // A beacon would keep the visitor online for 30 s.
    await eventually(site.online, 0);
  });

  test("the SDK counts, and a later page delivers what an offline one stored", async (t) => {
    const { site, page, openWithSdk } = await setUp(t);
    const key = `${site.id}:hll:fruit`;
    await openWithSdk();
    const counts = await page.evaluate(async (name) => {
      hc.hll(name).add("apple", "pear", "apple");
      const counted = await hc.count(name);
      hc.pause();
      hc.hll(name).add("plum");
      return [counted, hc.hll(name).localCount(), hc.status().transport];
    }, key);
    assert.deepEqual([counts, await server.pfcount(key)], [[2, 3, "websocket"], 2]);
    await openWithSdk();
    await eventually(() => server.pfcount(key), 3);
  });

  test("the module gives the same bytes as in Node", async (t) => {
    assert.equal(await runSeededIn(await newPage(t, browser), 1, 200_000), await runSeeded(await WebAssembly.compile(shipped), 1, 200_000));
  });

  // Under these policies, Firefox gives a request without CORS the origin "null".
  for (const policy of ["no-referrer", "same-origin"]) {
    const headers = { "Referrer-Policy": policy };

    test(`under ${policy}, the closing beacons of the SDK and the tag are accepted`, async (t) => {
      // The page is never idle, so the tag's loader is left to send the visit.
      const head = "<script>requestIdleCallback = () => {}</script>";
      const { site, page, openWithSdk } = await setUp(t, { head, headers });
      await page.goto(`${site.origin}/brief`);
      await openWithSdk();
      await eventually(site.views, "/brief 1");

      const key = `${site.id}:hll:closing`;
      // By then the socket is closed, and no later page has a client that could send it.
      await page.evaluate((name) => addEventListener("pagehide", () => hc.hll(name).add("last")), key);
      await page.goto("about:blank");
      await eventually(() => server.pfcount(key), 1);
    });
  }
});
