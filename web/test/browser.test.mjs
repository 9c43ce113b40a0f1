import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after, before, describe, test } from "node:test";

import { connect } from "../dist/headcount.mjs";
import { insecureHost, launch, newProfile, skip } from "./chromium.mjs";
import { eventually, startServer, token } from "./programs.mjs";

describe("a page on another origin", { skip, timeout: 300_000 }, () => {
  let server, browser, backend, origin, insecureOrigin;
  const host = createServer((request, response) => {
    const { policy, referrer } = Object.fromEntries(new URL(request.url, origin).searchParams);
    response.writeHead(200, { "Content-Type": "text/html", ...(referrer && { "Referrer-Policy": referrer }), ...(policy && { "Content-Security-Policy": policy }) });
    response.end("<!doctype html><title>Blog</title>");
  });

  before(async () => {
    [server, browser] = await Promise.all([startServer(), launch(), once(host.listen(0, "127.0.0.1"), "listening")]);
    origin = `http://localhost:${host.address().port}`;
    insecureOrigin = `http://${insecureHost}:${host.address().port}`;
    await server.call("PUT", "/v1/sites/blog", {
      origins: [origin, insecureOrigin],
      public: [
        { prefix: "blog:q:", type: "hll" },
        { prefix: "blog:read:", type: "bitmap", clearing: true },
      ],
    });
    backend = await connect({ server: server.url, token });
  });
  after(async () => {
    await Promise.all([backend?.close(), browser?.close()]);
    host.close();
    await server?.kill();
  });

  /** Gives the page the globals hc and errors. */
  function connectPage(page, credentials = { site: "blog" }) {
    return page.evaluate(
      async (options) => {
        const sdk = await import(`${options.server}/headcount.mjs`);
        window.errors = [];
        window.hc = await sdk.connect({ ...options, onError: (error) => errors.push(error.code) });
        if (options.paused) hc.pause();
      },
      { server: server.url, ...credentials },
    );
  }

  async function openTab(profile, credentials, url = origin) {
    const page = await profile.newPage();
    await page.goto(url);
    await connectPage(page, credentials);
    return page;
  }

  async function reload(page, credentials, lastWords = "") {
    await Promise.all([page.waitForEvent("load"), page.evaluate(`${lastWords}; location.reload()`)]);
    await connectPage(page, credentials);
  }

  /** The batches in IndexedDB, and the contents of localStorage. */
  function stored(page) {
    return page.evaluate(async () => {
      const result = (request) => new Promise((resolve) => request.addEventListener("success", () => resolve(request.result)));
      const database = await result(indexedDB.open("headcount"));
      const batches = await result(database.transaction("batches").objectStore("batches").getAll());
      database.close();
      return { batches, snapshots: Object.values(localStorage) };
    });
  }
  const savedCount = async (page) => (await stored(page)).batches.length;
  const leftovers = async (page) => Object.values(await stored(page)).flat().length;
  const state = (page) => page.evaluate(() => hc.status().state);

  test("two profiles merge, and a watch follows until it is stopped", async (t) => {
    const [one, two] = [await openTab(await newProfile(t, browser)), await openTab(await newProfile(t, browser))];
    await one.evaluate(() => {
      window.seen = { stopped: [], kept: [] };
      window.unwatch = hc.watch("blog:q:all", (count) => seen.stopped.push(count));
      hc.watch("blog:q:all", (count) => seen.kept.push(count));
      hc.hll("blog:q:all").add("satori", "koishi");
      hc.bitmap("blog:read:all").set(10, 11);
      return hc.flush();
    });
    await two.evaluate(() => {
      hc.hll("blog:q:all").add("koishi", "orin");
      hc.bitmap("blog:read:all").set(11, 12);
      return hc.flush();
    });
    assert.deepEqual(
      await one.evaluate(async () => [hc.hll("blog:q:all").localCount(), await hc.count("blog:q:all"), await hc.count("blog:read:all"), hc.status().transport]),
      [2, 3, 3, "websocket"],
    );
    await eventually(() => one.evaluate(() => seen.stopped.at(-1)), 3);
    await one.evaluate(() => unwatch());
    await two.evaluate(() => hc.hll("blog:q:all").add("okuu"));
    await eventually(() => one.evaluate(() => seen.kept.at(-1)), 4);
    assert.deepEqual(await one.evaluate(() => [seen.stopped.at(-1), errors]), [3, []]);
  });

  test("offline work survives reloads and arrives once, in order", async (t) => {
    const page = await openTab(await newProfile(t, browser), { token });
    // The server also hosts the SDK, so the page is cut off from /v1/sync alone.
    const cutOff = () => {
      if (sessionStorage.online) return;
      const { fetch } = window;
      window.WebSocket = undefined;
      window.fetch = (url, ...rest) => (String(url).endsWith("/sync") ? Promise.reject(new TypeError("offline")) : fetch(url, ...rest));
    };
    await page.addInitScript(cutOff);
    await reload(page, { token });
    await page.evaluate(() => {
      hc.counter("offline:views").increment(1);
      hc.bitmap("offline:bits").set(1, 2);
    });
    await eventually(() => savedCount(page), 1);
    await reload(page, { token }, `hc.counter("offline:views").increment(10); hc.hll("offline:q").add("a", "b")`);
    assert.equal(await page.evaluate(() => hc.hll("offline:q").localCount()), 2);
    assert.ok(!JSON.stringify(await stored(page)).includes(token));
    assert.equal(await backend.count("offline:views"), 0);

    await reload(page, { token }, `hc.counter("offline:views").increment(100); hc.bitmap("offline:bits").clear(1); sessionStorage.online = 1`);
    await page.evaluate(() => hc.flush());
    await eventually(() => leftovers(page), 0);
    assert.deepEqual([await backend.count("offline:views"), await backend.count("offline:q")], [111, 2]);
    assert.deepEqual(await page.evaluate(async () => [...(await hc.fetchBitmap("offline:bits"))]), [2]);
  });

  test("what a beacon delivered is not applied again after the reload", async (t) => {
    const page = await openTab(await newProfile(t, browser), { token });
    await Promise.all([page.waitForEvent("load"), page.evaluate(`hc.counter("twice").increment(5); location.reload()`)]);
    await eventually(() => backend.count("twice"), 5);
    assert.equal((await stored(page)).snapshots.length, 1);
    await connectPage(page, { token });
    assert.equal(await page.evaluate(() => hc.count("twice")), 5);
    await eventually(() => leftovers(page), 0);
  });

  test("a closing tab sends a beacon, even for its own last handler", async (t) => {
    const page = await openTab(await newProfile(t, browser));
    await page.evaluate(() => addEventListener("pagehide", () => hc.hll("blog:q:beacon").add("last")));
    await page.close({ runBeforeUnload: true });
    await eventually(() => server.pfcount("blog:q:beacon"), 1);
  });

  test("a beacon goes in CORS mode, which names its origin under any referrer policy", async (t) => {
    const requests = [];
    const listener = createServer((request, response) => (requests.push(request), response.end()));
    await once(listener.listen(0, "127.0.0.1"), "listening");
    t.after(() => listener.close().closeAllConnections());
    const page = await (await newProfile(t, browser)).newPage();
    await page.goto(`${origin}/?referrer=no-referrer`);
    await page.evaluate(
      async ([sdk, options]) => {
        window.hc = await (await import(sdk)).connect({ ...options, WebSocket: class extends EventTarget { close() {} } });
        addEventListener("pagehide", () => hc.hll("blog:q:private").add("last"));
      },
      [`${server.url}/headcount.mjs`, { server: `http://127.0.0.1:${listener.address().port}`, site: "blog" }],
    );
    await page.close({ runBeforeUnload: true });
    await eventually(() => requests.length > 0, true);
    const [{ method, headers }] = requests;
    assert.deepEqual([method, headers.origin, headers["sec-fetch-mode"]], ["POST", origin, "cors"]);
  });

  test("a user's JWT may not fetch a whole key", async (t) => {
    const { token: jwt } = await server.call("POST", "/demo/sign-in", { user: "satori" });
    const page = await openTab(await newProfile(t, browser), { site: "demo", token: jwt });
    const codes = await page.evaluate(() => Promise.all([hc.fetchBitmap("a"), hc.fetchSketch("a")].map((call) => call.catch(({ code }) => code))));
    assert.deepEqual(codes, ["forbidden", "forbidden"]);
  });

  test("a tab's batches are adopted once it closes, and only by their owner", async (t) => {
    const profile = await newProfile(t, browser);
    const closing = await openTab(profile, { token });
    await closing.evaluate(() => (hc.pause(), hc.counter("adopted").increment(1)));
    await eventually(() => savedCount(closing), 1);
    const [stranger, heir] = [await openTab(profile), await openTab(profile, { token })];
    assert.equal(await heir.evaluate(() => hc.count("adopted")), 0);

    await closing.evaluate(() => hc.counter("adopted").increment(10));
    await closing.close({ runBeforeUnload: true });
    await eventually(() => backend.count("adopted"), 11);
    await eventually(() => leftovers(heir), 0);
    assert.deepEqual(await stranger.evaluate(() => errors), []);
  });

  test("a batch older than seven days is dropped and reported", async (t) => {
    const page = await openTab(await newProfile(t, browser));
    await page.addInitScript(() => {
      const { now } = Date;
      Date.now = () => now() + 8 * 24 * 3600_000;
    });
    await reload(page, undefined, `hc.pause(); hc.hll("blog:q:old").add("a")`);
    await eventually(() => leftovers(page), 0);
    assert.deepEqual(await page.evaluate(async () => [await hc.count("blog:q:old"), errors]), [0, ["too_old"]]);
  });

  test("work survives a reload without Web Locks", async (t) => {
    const page = await openTab(await newProfile(t, browser), undefined, insecureOrigin);
    assert.equal(await page.evaluate(() => "locks" in navigator), false);
    await reload(page, undefined, `hc.pause(); hc.hll("blog:q:plain").add("a")`);
    assert.deepEqual(await page.evaluate(async () => [await hc.count("blog:q:plain"), errors]), [1, []]);
  });

  test("a tab that holds a writer's early batches also finds its last snapshot", async (t) => {
    const profile = await newProfile(t, browser);
    const options = { site: "blog", paused: true };
    const closing = await openTab(profile, options, insecureOrigin);
    await closing.evaluate(() => hc.hll("blog:q:late").add("early"));
    await eventually(() => savedCount(closing), 1);
    const heir = await openTab(profile, options, insecureOrigin);
    await heir.evaluate(() => addEventListener("storage", ({ newValue }) => (window.sawEmptySnapshot ||= newValue?.includes('"batches":[]'))));
    await closing.evaluate(() => addEventListener("pagehide", () => hc.hll("blog:q:late").add("late")));
    await closing.close({ runBeforeUnload: true });
    await eventually(async () => (await stored(heir)).snapshots.join().includes('"sequence":2'), true);
    assert.ok(!(await heir.evaluate(() => window.sawEmptySnapshot)), "removing an empty snapshot races with its tab's last write");
    await heir.evaluate(() => hc.resume());
    await eventually(() => server.pfcount("blog:q:late"), 2);
    await eventually(() => leftovers(heir), 0);
  });

  test("waits out a lost network", async (t) => {
    const profile = await newProfile(t, browser);
    const page = await openTab(profile, { site: "blog", paused: true });
    await profile.setOffline(true);
    await page.evaluate(() => (hc.hll("blog:q:tunnel").add("a"), hc.resume()));
    await eventually(() => state(page), "offline");
    await profile.setOffline(false);
    await eventually(() => server.pfcount("blog:q:tunnel"), 1);
  });

  for (const [broken, survivors] of [[["indexedDB"], 2], [["indexedDB", "localStorage"], 1]]) {
    test(`syncs when access to ${broken.join(" and ")} throws`, async (t) => {
      const profile = await newProfile(t, browser);
      await profile.addInitScript((names) => {
        const get = () => {
          throw new DOMException("denied", "SecurityError");
        };
        for (const name of names) Object.defineProperty(window, name, { get });
      }, broken);
      const page = await openTab(profile);
      const key = `blog:q:broken${broken.length}`;
      await page.evaluate(`hc.hll("${key}").add("sent"); hc.flush()`);
      await reload(page, undefined, `hc.pause(); hc.hll("${key}").add("stashed")`);
      assert.deepEqual(await page.evaluate(`hc.count("${key}").then((count) => [count, errors])`), [survivors, ["storage_unavailable"]]);
    });
  }

  test("with storage off, nothing is stored", async (t) => {
    const options = { site: "blog", storage: false };
    const page = await openTab(await newProfile(t, browser), options);
    await reload(page, options, `hc.pause(); hc.hll("blog:q:unstored").add("a")`);
    assert.deepEqual(await page.evaluate(async () => [await indexedDB.databases(), localStorage.length]), [[], 0]);
  });

  test("goes by POST where a policy blocks websockets, and watches poll", async (t) => {
    const page = await openTab(await newProfile(t, browser), undefined, `${origin}/?policy=connect-src ${server.url}`);
    await page.evaluate(() => {
      hc.watch("blog:q:post", (count) => (window.seen = count));
      hc.hll("blog:q:post").add("a");
      return hc.flush();
    });
    await eventually(() => page.evaluate(() => window.seen), 1);
    backend.hll("blog:q:post").add("b");
    await eventually(() => page.evaluate(() => window.seen), 2);
    assert.equal(await page.evaluate(() => hc.status().transport), "post");
  });

  test("refusals are named, and a throwing callback is contained", async (t) => {
    const profile = await newProfile(t, browser);
    const page = await openTab(profile);
    const codes = await page.evaluate(async () => {
      hc.hll("private").add("a");
      hc.watch("blog:q:throwing", () => Promise.reject(new Error("oops")));
      const outcomes = await Promise.allSettled([hc.flush(), hc.count("private"), hc.fetchSketch("blog:q:all")]);
      hc.watch("private", () => {});
      return outcomes.map(({ reason }) => reason?.code);
    });
    assert.deepEqual(codes, ["forbidden", "forbidden", "unauthorized"]);
    await eventually(() => page.evaluate(() => errors.toSorted().join()), "callback_failed,forbidden,forbidden");

    const elsewhere = await openTab(profile, undefined, origin.replace("localhost", "127.0.0.1"));
    assert.equal(await elsewhere.evaluate(() => hc.count("blog:q:all").catch((error) => error.code)), "origin_not_allowed");
  });

  test("comes back from the back/forward cache", async (t) => {
    const page = await openTab(await newProfile(t, browser));
    await page.evaluate(() => (hc.hll("blog:q:cached").add("a"), hc.flush()));
    await eventually(() => leftovers(page), 0);
    // Playwright loses track of a cached page, so the pages drive themselves.
    await page.addInitScript(() => addEventListener("load", () => setTimeout(() => history.back(), 100)));
    await page.evaluate(() => {
      addEventListener("pageshow", () => hc.hll("blog:q:cached").add("b"));
      location.href = "/next";
    });
    await eventually(() => server.pfcount("blog:q:cached"), 2);
  });

  test("carries on across a server restart", async (t) => {
    const page = await openTab(await newProfile(t, browser));
    await page.evaluate(() => {
      hc.watch("blog:q:restart", (count) => (window.seen = count));
      hc.hll("blog:q:restart").add("before");
      return hc.flush();
    });
    await server.kill();
    await eventually(() => state(page), "offline");
    await page.evaluate(() => hc.hll("blog:q:restart").add("during"));
    await server.restart();
    await eventually(() => page.evaluate(() => window.seen), 2);
    assert.deepEqual([await state(page), await page.evaluate(() => errors)], ["online", []]);
  });
});
