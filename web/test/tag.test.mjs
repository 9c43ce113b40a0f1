import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";

import { launch, newProfile, skip } from "./chromium.mjs";
import { removeNewBuiltIns } from "./old-browser.mjs";
import { eventually, startServer } from "./programs.mjs";
import { serveTaggedSite, userAgent } from "./tagged-site.mjs";

const beacon = 'data-engine="beacon"';
const engines = { SDK: "", beacon };
const storedKey = "headcount:visitor:1";
const views = '<b data-headcount="site-views"></b>';
const stub = `<script>window.headcount = window.headcount || { queue: [], event(name) { this.queue.push(["event", name]); },
  consent(given) { this.queue.push(["consent", given]); } };</script>`;

// Playwright's own scripts need newer built-ins, so this page reports what it shows as a page view.
const oldBrowserScript = `<script>headcount.event("early");
  new MutationObserver(([{ target }]) => target.textContent === "1" && history.pushState(null, "", "/shown-1")).observe(document.querySelector("b"), { childList: true });</script>`;

const shows = (page, selector, text) => eventually(() => page.textContent(selector), text);
const push = (page, url) => page.evaluate((to) => history.pushState(null, "", to), url);
const stored = (page) => page.evaluate((key) => JSON.parse(localStorage.getItem(key)), storedKey);
const storageUsed = (page) => page.evaluate(async () => localStorage.length + (await indexedDB.databases()).length);

describe("the tag", { skip, timeout: 180_000, concurrency: 2 }, () => {
  let server, browser;
  before(async () => ([server, browser] = await Promise.all([startServer(), launch()])));
  after(() => Promise.all([browser?.close(), server?.kill()]));

  /** A new site and a new visitor. Lines holds what the tag wrote to the console. */
  async function setUp(t, options, profileOptions) {
    const [site, profile] = await Promise.all([serveTaggedSite(server, options), newProfile(t, browser, { userAgent, ...profileOptions })]);
    t.after(site.close);
    const lines = [];
    profile.on("console", (line) => line.text().startsWith("Headcount:") && lines.push(line.text()));
    async function open(path = "/", navigation) {
      const page = await profile.newPage();
      await page.goto(site.origin + path, navigation);
      return page;
    }
    return { site, profile, lines, open };
  }

  test("three tabs and a reload are 1 visitor, 4 views and 1 online, until the last tab closes", async (t) => {
    const { site, open, lines } = await setUp(t, { body: views });
    const tabs = [];
    for (const count of ["1", "2", "3"]) {
      tabs.push(await open());
      await shows(tabs.at(-1), "b", count);
    }
    await tabs[0].reload();
    for (const tab of tabs) await shows(tab, "b", "4");
    assert.equal(await site.totals(), "1/4");
    await Promise.all(tabs.slice(1).map((tab) => tab.close()));
    assert.equal(await site.online(), 1);
    await tabs[0].close();
    await eventually(site.online, 0);
    assert.deepEqual(lines, []);
  });

  test("the SDK sends a register and not the id, and the beacon names the same visitor", async (t) => {
    const { site, profile } = await setUp(t);
    const page = await profile.newPage();
    const sent = [];
    page.on("websocket", (socket) => socket.on("framesent", ({ payload }) => sent.push(payload)));
    await page.goto(`${site.origin}/by-socket`);
    await eventually(() => Buffer.concat(sent).includes("/by-socket"), true);
    assert.ok(!Buffer.concat(sent).includes(Buffer.from((await stored(page)).id)));

    await page.addInitScript(() => Object.defineProperty(navigator.connection, "saveData", { value: true }));
    const downloads = [];
    page.on("request", (request) => request.url().includes("/assets/") && downloads.push(request.url()));
    await page.goto(`${site.origin}/saving-data`);
    await eventually(site.totals, "1/2");
    assert.deepEqual(downloads, []);
  });

  for (const [engine, attributes] of Object.entries(engines)) {
    test(`${engine}: pushState and Back are a view each, and a replaced query or a fragment is none`, async (t) => {
      const { site, open } = await setUp(t, { attributes, headers: { "Referrer-Policy": "origin" } });
      const page = await open("/a", { referer: "https://news.example/item" });
      await eventually(site.views, "/a 1");
      await page.evaluate(() => {
        history.replaceState(null, "", "?sort=new");
        location.hash = "top";
      });
      await push(page, "/b");
      await page.goBack();
      for (const path of ["/论文", "/100%", `/${"long".repeat(500)}`]) await push(page, path);
      await page.evaluate(() => headcount.event("signup"));
      await eventually(() => site.views("events"), "signup 1");
      await eventually(async () => (await site.views()).replace(/(long)+\w*/, "long"), "/100% 1, /a 2, /b 1, /long 1, /论文 1");
      assert.equal(await site.views("referrers"), "news.example 1");
    });

    test(`${engine}: counts fill elements, busuanzi's too, also later and after navigation`, async (t) => {
      const body = `<i id="busuanzi_container_site_pv" style="display:none"><i id="busuanzi_value_site_pv"></i></i>
        <i id="busuanzi_value_site_uv"></i><i id="busuanzi_value_page_pv"></i>`;
      const { open } = await setUp(t, { attributes, body });
      const page = await open("/a");
      await shows(page, "#busuanzi_value_page_pv", "1");
      await page.reload();
      await shows(page, "#busuanzi_value_page_pv", "2");
      await push(page, "/b");
      for (const [id, count] of Object.entries({ page_pv: "1", site_pv: "3", site_uv: "1" })) await shows(page, `#busuanzi_value_${id}`, count);
      assert.ok(await page.isVisible("#busuanzi_container_site_pv"));
      for (const figure of ["page-visitors", "online", "page-online"]) {
        await page.evaluate((name) => document.body.insertAdjacentHTML("beforeend", `<b data-headcount="${name}"></b>`), figure);
        await shows(page, `[data-headcount=${figure}]`, "1");
      }
    });

    test(`${engine}: a visit made offline is dated by its age, whatever the device's clock says`, async (t) => {
      const { site, profile, open } = await setUp(t, { attributes, body: views });
      await profile.addInitScript(() => {
        const { now } = Date;
        window.skew = -365 * 86_400_000;
        Date.now = () => now() + skew;
      });
      const page = await open("/today");
      await shows(page, "b", "1");
      await profile.setOffline(true);
      // The day passes before anything can be sent.
      await page.evaluate(async () => {
        history.pushState(null, "", "/yesterday");
        skew += 86_400_000;
      });
      await profile.setOffline(false);
      await eventually(site.totals, "1/2");
      const [today, yesterday] = await Promise.all(["/today", "/yesterday"].map((path) => site.report(`stats?by=day&path=${path}`)));
      const age = ({ series }) => Math.floor((Date.now() - Date.parse(series.find((day) => day.views).start)) / 86_400_000);
      assert.deepEqual([age(today), age(yesterday)], [0, 1]);
    });

    for (const [code, settings, profileOptions] of [
      ["origin_not_allowed", { origins: ["https://elsewhere.example"] }],
      ["bot", {}, { userAgent: "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)" }],
    ]) {
      test(`${engine}: one console line gives the refusal ${code}`, async (t) => {
        const { site, open, lines } = await setUp(t, { attributes, ...settings }, profileOptions);
        await push(await open(), "/b");
        await eventually(() => lines.length > 0, true);
        assert.equal(await site.totals(), "0/0");
        assert.match(lines.join("\n"), new RegExp(`^Headcount: not counting: ${code}: .+$`));
      });
    }
  }

  test("with hash routing, a route is one view", async (t) => {
    const { site, open } = await setUp(t, { attributes: `${beacon} data-routing="hash"`, body: '<a href="#/b">b</a>' });
    const page = await open();
    await page.evaluate(() => history.replaceState(null, "", "#/"));
    await page.click("a");
    await push(page, "#/c");
    await eventually(site.views, "/ 1, /#/b 1, /#/c 1");
  });

  test("a page from the back/forward cache is one more view, and online again", async (t) => {
    const { site, open } = await setUp(t, { body: views });
    const page = await open();
    await shows(page, "b", "1");
    await page.evaluate(() => (window.kept = true));
    await page.goto(`${site.origin}/untagged`);
    await eventually(site.online, 0);
    await page.goBack({ waitUntil: "commit" });
    await eventually(site.totals, "1/2");
    await eventually(site.online, 1);
    assert.equal(await page.evaluate(() => window.kept), true);
  });

  // Chromium prerenders nothing for a page under this kind of automation, so its two signs are played.
  test("a prerendered page is a view only once it is shown", async (t) => {
    const { site, profile, open } = await setUp(t, { attributes: beacon });
    await profile.addInitScript(() => Object.defineProperty(document, "prerendering", { value: true }));
    await (await open("/never-shown")).goto("about:blank");
    const page = await open("/shown");
    assert.equal(await stored(page), null);
    await page.evaluate(() => document.dispatchEvent(new Event("prerenderingchange")));
    await eventually(site.views, "/shown 1");
  });

  test("a page that closes 50 ms after it loads is counted", async (t) => {
    const head = '<script>if (location.pathname === "/") onload = () => setTimeout(() => location.replace("/untagged"), 50)</script>';
    const { site, open } = await setUp(t, { head, headers: { "Referrer-Policy": "no-referrer" } });
    const page = await open("/", { waitUntil: "commit" });
    // Closing a profile in the middle of a navigation can hang.
    await page.waitForURL("**/untagged");
    await eventually(site.totals, "1/1");
  });

  test("a visit that both the loader and the SDK send counts once", async (t) => {
    const { site, profile, open } = await setUp(t, { body: views });
    let release;
    const released = new Promise((resolve) => (release = resolve));
    await profile.route("**/assets/tag-*", (route) => released.then(() => route.continue()));
    // The loader never hears that its POST arrived.
    await profile.addInitScript(() => {
      const send = fetch;
      window.fetch = (url, options) => (options?.keepalive ? send(url, options).then(() => new Promise(() => {})) : send(url, options));
    });
    const page = await open();
    await page.evaluate(() => dispatchEvent(new Event("pagehide")));
    await eventually(site.totals, "1/1");
    release();
    await shows(page, "b", "1");
    await push(page, "/b");
    await eventually(site.views, "/ 1, /b 1");
  });

  test("a visit goes as a beacon while the module hangs, and the SDK takes over once it arrives", async (t) => {
    const { site, profile, open } = await setUp(t, { body: views });
    const held = [];
    await profile.route("**/*.wasm", (route) => held.push(route));
    const page = await open();
    await shows(page, "b", "1");
    await Promise.all([page.waitForEvent("websocket"), held[0].continue()]);
    await push(page, "/b");
    await shows(page, "b", "2");
    assert.equal(await site.totals(), "1/2");
  });

  test("a browser with only the oldest supported built-ins counts by beacon, and shows counts", async (t) => {
    const { site, profile, open, lines } = await setUp(t, { head: `<script>(${removeNewBuiltIns})()</script>${stub}`, body: views + oldBrowserScript });
    await profile.route("**/assets/tag-*", (route) => route.fulfill({ body: "newer syntax", contentType: "text/javascript", headers: { "Access-Control-Allow-Origin": "*" } }));
    await open();
    await eventually(site.views, "/ 1, /shown-1 1");
    await eventually(() => site.views("events"), "early 1");
    assert.deepEqual(lines, []);
  });

  for (const [name, policy] of Object.entries({
    "forbids WebAssembly": (url) => `default-src 'none'; script-src ${url}; connect-src ${url}`,
    "blocks websockets": (url) => `default-src 'none'; script-src ${url} 'wasm-unsafe-eval'; connect-src ${url}`,
  })) {
    test(`a page whose policy ${name} is counted once, and online`, async (t) => {
      const { site, open, lines } = await setUp(t, { body: views, headers: { "Content-Security-Policy": policy(server.url) } });
      await shows(await open(), "b", "1");
      await eventually(site.online, 1);
      assert.equal(await site.totals(), "1/1");
      assert.deepEqual(lines, []);
    });
  }

  for (const [name, options, script] of [
    ["the attribute", { attributes: 'data-storage="none"' }, ""],
    ["Global Privacy Control", { attributes: beacon }, "navigator.globalPrivacyControl = true"],
    ["storage that is full", { attributes: beacon }, "Storage.prototype.setItem = () => { throw new Error('full') }"],
    ["a sandbox", { origins: ["*"], headers: { "Content-Security-Policy": "sandbox allow-scripts" } }, ""],
  ]) {
    test(`storage-free by ${name}`, async (t) => {
      const { site, open, lines } = await setUp(t, { ...options, head: `<script>${script}</script>`, body: views });
      const page = await open();
      await shows(page, "b", "1");
      await page.reload();
      await shows(page, "b", "2");
      assert.equal(await site.totals(), "1/2");
      await eventually(site.online, 1);
      if (!options.origins) assert.equal(await storageUsed(page), 0);
      assert.deepEqual(lines, []);
    });
  }

  test("calls made before the tag loads are kept, and a second tag or a bad call does no harm", async (t) => {
    const { site, open, lines } = await setUp(t, { attributes: beacon, head: `${stub}<script>headcount.event("early"); headcount.event({})</script>` });
    const page = await open();
    await page.evaluate((tag) => document.body.append(document.createRange().createContextualFragment(tag)), site.tag);
    await eventually(() => lines.join(), "Headcount: an event needs a name,Headcount: the tag is on the page twice");
    await eventually(() => site.views("events"), "early 1");
    assert.equal(await site.totals(), "1/1");
  });

  test("nothing is stored or counted before consent, or after it is withdrawn", async (t) => {
    const { site, open, lines } = await setUp(t, { attributes: 'data-consent="required"', body: views });
    const page = await open("/before");
    await push(page, "/asked");
    await shows(page, "b", "0");
    assert.equal(await storageUsed(page), 0);
    assert.deepEqual(lines, ["Headcount: not counting: waiting for headcount.consent(true)"]);
    await page.evaluate(() => [headcount.consent(true), headcount.consent(true)]);
    await shows(page, "b", "1");
    await page.evaluate(() => headcount.consent(false));
    await eventually(site.online, 0);
    assert.equal(await stored(page), null);
    await push(page, "/withdrawn");
    await push(page, "/again");
    await page.evaluate(() => headcount.consent(true));
    await eventually(site.views, "/again 1, /asked 1");
  });

  test("the presence token is replaced after half an hour without use, and damaged storage is too", async (t) => {
    const { site, open } = await setUp(t, { attributes: beacon });
    const page = await open();
    const first = await stored(page);
    async function reloadWith(item) {
      await page.evaluate(([key, value]) => localStorage.setItem(key, value), [storedKey, item]);
      await page.reload();
      return stored(page);
    }
    const idleFor = (minutes) => reloadWith(JSON.stringify({ ...first, usedAt: Date.now() - minutes * 60_000 }));
    assert.deepEqual((await idleFor(29)).token, first.token);
    const later = await idleFor(31);
    assert.notDeepEqual(later.token, first.token);
    assert.deepEqual(later.id, first.id);
    assert.equal((await reloadWith("{broken")).id.length, 16);
    await eventually(async () => (await site.report("stats")).views, 4);
  });

  test("the demo links to a tagged page, which counts its posts", async (t) => {
    const page = await (await newProfile(t, browser, { userAgent })).newPage();
    await page.goto(`${server.url}/demo`);
    await page.click("text=A tagged page");
    await shows(page, "[data-headcount=online]", "1");
    await page.click("text=First post");
    await shows(page, "[data-headcount=site-views]", "2");
    await shows(page, "[data-headcount=page-views]", "1");
  });
});
