import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";

import { connect } from "../dist/headcount.mjs";
import { launch, newProfile, skip } from "./chromium.mjs";
import { startNetwork } from "./network.mjs";
import { eventually, signJwt, startServer, token } from "./programs.mjs";
import { serveTaggedSite } from "./tagged-site.mjs";

const shown = (page) => page.evaluate(() => [...followed].join());
const errorsOf = (page) => page.evaluate(() => errors);

/** The kind and key of each value in IndexedDB. */
function storedKeys(page) {
  return page.evaluate(async () => {
    const result = (request) => new Promise((resolve) => request.addEventListener("success", () => resolve(request.result)));
    const database = await result(indexedDB.open("headcount-values"));
    const ids = await result(database.transaction("values").objectStore("values").getAllKeys());
    database.close();
    return ids.map(([, kind, key]) => `${kind} ${key.replace(/^site-\d+:/, "")}`).join();
  });
}

/** Gives the page the globals followed and heard, and resolves to "ready" or to the code of the refusal. */
function follow(page, name) {
  return page.evaluate((suffix) => {
    window.heard = [];
    window.followed = hc.follow(key(suffix));
    followed.subscribe(({ set, cleared }) => heard.push(`+${set} -${cleared}`));
    return followed.ready.then(() => "ready", (error) => error.code);
  }, name);
}

describe("following", { skip, timeout: 120_000, concurrency: 2 }, () => {
  let server, browser, backend;
  before(async () => {
    [server, browser] = await Promise.all([startServer(), launch()]);
    backend = await connect({ server: server.url, token });
  });
  after(async () => {
    await Promise.all([backend?.close(), browser?.close()]);
    await server?.kill();
  });

  /** A site whose pages reach the server over a network that can be cut. The SDK's files are as if cached. */
  async function setUp(t) {
    const [site, network] = [await serveTaggedSite(server), await startNetwork(t, server.url)];
    t.after(site.close);
    const key = (name) => `${site.id}:${name}`;
    const configure = (readable) =>
      server.call("PUT", `/v1/sites/${site.id}`, {
        origins: [site.origin],
        public: [
          { prefix: key("seats:"), type: "bitmap", readable, clearing: true, max_offset: 999 },
          { prefix: key("seen:"), type: "hll", readable },
          { prefix: key("votes:"), type: "counter", readable },
          { prefix: key("closed:"), type: "bitmap" },
          { prefix: key("read:"), type: "bitmap", owner: "user" },
        ],
      });
    await configure(true);
    const { secret } = await site.report("secret");

    /** Loads a page anew, and gives it the globals hc, key and errors. */
    async function load(page, { user, byPost, ...options } = {}) {
      await page.goto(`${site.origin}/untagged`);
      await page.evaluate(
        async ([sdk, settings, withoutSockets]) => {
          if (withoutSockets) window.WebSocket = undefined;
          window.errors = [];
          window.wins = [];
          window.key = (name) => `${settings.site}:${name}`;
          window.hc = await (await import(sdk)).connect({ ...settings, onClaim: (claim) => wins.push(claim), onError: (error) => errors.push(error.code) });
        },
        [`${server.url}/headcount.mjs`, { server: network.url, site: site.id, token: user && signJwt(secret, user), ...options }, byPost],
      );
      return page;
    }
    async function setBits(name, ...ids) {
      backend.bitmap(key(name)).set(...ids);
      await backend.flush();
    }
    const device = async (options) => load(await (await newProfile(t, browser)).newPage(), options);
    return { network, key, configure, load, device, setBits };
  }

  for (const byPost of [false, true]) {
    test(`a bitmap's changes and its deletion arrive ${byPost ? "by POST" : "by websocket"}`, async (t) => {
      const { key, device, setBits } = await setUp(t);
      await setBits("seats:a", 1, 2);
      const [reader, writer] = [await device({ byPost }), await device()];
      assert.equal(await follow(reader, "seats:a"), "ready");
      assert.deepEqual(await reader.evaluate(() => [followed.count, followed.has(2), followed.has(3), followed.registers]), [2, true, false, undefined]);
      await writer.evaluate(() => (hc.bitmap(key("seats:a")).set(900), hc.bitmap(key("seats:a")).clear(1)));
      await eventually(() => shown(reader), "2,900");
      await server.call("DELETE", `/v1/key?key=${key("seats:a")}`);
      await eventually(() => shown(reader), "");
      assert.deepEqual(await reader.evaluate(() => [heard, hc.status().transport, errors]), [["+1,2 -", "+900 -1", "+ -2,900"], byPost ? "post" : "websocket", []]);
    });
  }

  test("an HLL and a counter show own and others' writes, each once", async (t) => {
    const { device } = await setUp(t);
    const pages = [await device(), await device()];
    for (const [i, page] of pages.entries()) {
      const atOnce = await page.evaluate(async (name) => {
        const all = (window.all = [hc.follow(key("seen:a")), hc.follow(key("votes:a"))]);
        await Promise.all(all.map(({ ready }) => ready));
        const earlier = all.map(({ count }) => count);
        hc.hll(key("seen:a")).add(name);
        hc.counter(key("votes:a")).increment(5);
        return all.map(({ count }, at) => count - earlier[at]);
      }, `element ${i}`);
      assert.deepEqual(atOnce, [1, 5]);
    }
    for (const page of pages) {
      await page.evaluate(() => hc.flush());
      await eventually(() => page.evaluate(() => [all[0].count, all[0].registers.filter(Boolean).length, all[1].count].join()), "2,2,10");
    }
  });

  test("a value is there after a reload with no network, and catches up", async (t) => {
    const { network, key, device, load, setBits } = await setUp(t);
    await setBits("seats:a", 1, 2);
    const page = await device();
    await follow(page, "seats:a");
    await page.evaluate(() => (hc.bitmap(key("seats:a")).set(3), hc.flush()));
    network.cut();
    await page.evaluate(() => (hc.bitmap(key("seats:a")).set(4), hc.bitmap(key("seats:a")).clear(1)));
    await setBits("seats:a", 5);

    await load(page);
    assert.equal(await follow(page, "seats:a"), "ready");
    await eventually(() => shown(page), "2,3,4");
    network.restore();
    await page.evaluate(() => (hc.resume(), hc.flush()));
    await eventually(() => shown(page), "2,3,4,5");
    assert.deepEqual([...(await backend.fetchBitmap(key("seats:a")))], [2, 3, 4, 5]);
    assert.deepEqual(await errorsOf(page), []);
  });

  test("a write from a page that did not follow the key is in its stored value", async (t) => {
    const { network, device, load } = await setUp(t);
    const page = await device();
    await follow(page, "seats:a");
    await eventually(() => storedKeys(page), "followed seats:a");
    await load(page);
    await page.evaluate(() => (hc.bitmap(key("seats:a")).set(7), hc.flush()));
    network.cut();
    await load(page);
    await follow(page, "seats:a");
    assert.equal(await shown(page), "7");
  });

  test("a refused write is taken back", async (t) => {
    const page = await (await setUp(t)).device();
    await follow(page, "seats:a");
    assert.equal(await page.evaluate(() => (hc.bitmap(key("seats:a")).set(1000), followed.has(1000))), true);
    await eventually(() => page.evaluate(() => heard.join(" | ")), "+1000 - | + -1000");
    assert.deepEqual(await errorsOf(page), ["out_of_range"]);
  });

  test("a key that is not readable is refused, and what was stored of it goes", async (t) => {
    const { configure, device, load, setBits } = await setUp(t);
    await setBits("seats:a", 1);
    const page = await device();
    assert.equal(await follow(page, "closed:a"), "forbidden");
    assert.equal(await page.evaluate(() => hc.bitmap(key("closed:a")).claim(1).catch((error) => error.code)), "forbidden");
    await follow(page, "seats:a");
    await eventually(() => storedKeys(page), "followed seats:a");
    await page.evaluate(() => hc.close());
    await configure(false);
    await load(page);
    assert.deepEqual([await follow(page, "seats:a"), await shown(page)], ["forbidden", ""]);
    await eventually(() => storedKeys(page), "");
  });

  test("one of the racing tabs and devices wins each bit", async (t) => {
    const { device, load } = await setUp(t);
    const first = await device();
    const pages = [first, await load(await first.context().newPage()), await device({ byPost: true })];
    const wins = await Promise.all(pages.map((page) => page.evaluate(() => Promise.all([0, 1, 2, 3, 4].map((id) => hc.bitmap(key("seats:a")).claim(id))))));
    assert.deepEqual([0, 1, 2, 3, 4].map((id) => wins.filter((won) => won[id]).length), [1, 1, 1, 1, 1]);
  });

  test("a claim that wins after its page has gone is reported to the next", async (t) => {
    const { key, device, load } = await setUp(t);
    const page = await device();
    const outcome = await page.evaluate(async () => {
      hc.pause();
      const claimed = hc.bitmap(key("seats:a")).claim(7).catch((error) => error.code);
      await hc.close();
      return claimed;
    });
    assert.equal(outcome, "closed");
    await load(page);
    await eventually(() => page.evaluate(() => JSON.stringify(wins)), JSON.stringify([{ key: key("seats:a"), id: 7 }]));
  });

  test("clearing also stops a tab that has stored nothing yet", async (t) => {
    const { device, load, setBits } = await setUp(t);
    await setBits("read:ann", 1);
    const page = await device({ user: "ann" });
    const otherTab = await load(await page.context().newPage(), { user: "ann" });
    await follow(page, "read:ann");
    await page.evaluate(() => hc.clearStorage());
    assert.equal(await follow(otherTab, "read:ann"), "ready");
    await otherTab.evaluate(() => hc.close());
    assert.equal(await storedKeys(page), "");
  });

  test("stored values belong to their user, who can clear them in every tab", async (t) => {
    const { network, device, load, setBits } = await setUp(t);
    await setBits("read:ann", 1);
    const page = await device({ user: "ann" });
    await follow(page, "read:ann");
    await eventually(() => storedKeys(page), "followed read:ann");

    network.cut();
    await load(page, { user: "bob" });
    await page.evaluate(() => void (window.followed = hc.follow(key("read:ann"))));
    await page.evaluate(() => hc.clearStorage());
    assert.deepEqual([await shown(page), await storedKeys(page)], ["", "followed read:ann"]);
    network.restore();
    await page.evaluate(() => hc.resume());
    assert.equal(await page.evaluate(() => followed.ready.catch((error) => error.code)), "forbidden");

    await load(page, { user: "ann" });
    const otherTab = await load(await page.context().newPage(), { user: "ann" });
    await follow(otherTab, "read:ann");
    await page.evaluate(() => hc.clearStorage());
    await setBits("read:ann", 2);
    await eventually(() => shown(otherTab), "1,2");
    await otherTab.evaluate(() => hc.close());
    await eventually(() => storedKeys(page), "");
  });

  test("keep stores local values, from every tab, until they are forgotten", async (t) => {
    const { device, load } = await setUp(t);
    const page = await device({ keep: true });
    const otherTab = await load(await page.context().newPage(), { keep: true });
    await page.evaluate(() => (hc.bitmap(key("closed:a")).set(1, 2), hc.hll(key("seen:a")).add("x", "y"), hc.flush()));
    await otherTab.evaluate(() => (hc.bitmap(key("closed:a")).set(3), hc.flush()));
    const localCounts = () => page.evaluate(() => [hc.bitmap(key("closed:a")).localCount(), hc.hll(key("seen:a")).localCount()]);
    await load(page, { keep: true });
    assert.deepEqual(await localCounts(), [3, 2]);
    await page.evaluate(() => hc.forget(key("seen:a")));
    await eventually(() => storedKeys(page), "local closed:a");
    await load(page);
    assert.deepEqual(await localCounts(), [0, 0]);
  });

  test("storage keeps the 1,000 values that were used last", async (t) => {
    const page = await (await setUp(t)).device({ keep: true });
    await page.evaluate(async () => {
      for (let i = 0; i < 1000; i++) hc.bitmap(key(`closed:${i}`)).set(1);
      await hc.flush();
    });
    await eventually(async () => (await storedKeys(page)).split(",").length, 1000);
    await follow(page, "seats:a");
    await eventually(async () => (await storedKeys(page)).includes("followed seats:a"), true);
    assert.equal((await storedKeys(page)).split(",").length, 1000);
  });

  test("a server from before following is told by a named error, and takes writes still", async (t) => {
    const { network, key, device, load } = await setUp(t);
    const page = await device();
    // Such a server fails the connection over the frame, as this one does over a type that it does not know.
    await page.route(`${network.url}/v1/sync`, (route) => {
      const postData = route.request().postDataBuffer();
      for (let at = 0; at < postData.length; at += 2 + postData[at + 1]) if (postData[at] === 0x0a) postData[at] = 0x7f;
      return route.continue({ postData });
    });
    await load(page, { byPost: true });
    assert.equal(await follow(page, "seats:a"), "unsupported");
    await page.evaluate(() => (hc.bitmap(key("seats:a")).set(1), hc.flush()));
    assert.deepEqual([await server.bitcount(key("seats:a")), await errorsOf(page)], [1, ["unsupported"]]);
  });
});
