import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { dirname, join } from "node:path";
import { after, before, describe, test } from "node:test";

import { insecureHost, launch, newProfile, skip } from "./chromium.mjs";
import { eventually, findRedis, start, startServer, temporaryFolder } from "./programs.mjs";

const redis = findRedis();

describe("a writer's mark in Redis", { skip: skip || redis.skip, timeout: 120_000 }, () => {
  const host = createServer((_, response) => response.writeHead(200, { "Content-Type": "text/html" }).end("<!doctype html><title>Blog</title>"));
  let engine, port, server, browser;

  before(async () => {
    await once(host.listen(0, "127.0.0.1"), "listening");
    const spare = createServer();
    await once(spare.listen(0, "127.0.0.1"), "listening");
    port = String(spare.address().port);
    await once(spare.close(), "close");
    engine = await start(redis.path, ["--bind", "127.0.0.1", "--port", port, "--save", "", "--dir", temporaryFolder()], /Ready to accept/);
    [server, browser] = await Promise.all([startServer({ HEADCOUNT_STORE: `redis://127.0.0.1:${port}`, HEADCOUNT_RESP: "off" }), launch()]);
    await server.call("PUT", "/v1/sites/blog", { origins: ["*"], public: [{ prefix: "blog:", type: "counter" }] });
  });
  after(async () => {
    host.close();
    await Promise.all([browser?.close(), server?.kill(), engine?.kill()]);
  });

  const ask = (...command) => execFileSync(join(dirname(redis.path), "redis-cli"), ["-p", port, ...command], { encoding: "utf8" }).trim();

  /** Opens a page that writes a batch and drops it. isShort tells whether its mark goes within an hour. */
  async function write(t, hostName = "localhost") {
    const page = await (await newProfile(t, browser)).newPage();
    await page.goto(`http://${hostName}:${host.address().port}`);
    const writer = randomBytes(16);
    await page.evaluate((bytes) => void (crypto.getRandomValues = (array) => array.map((_, i) => bytes[i % 16])), [...writer]);
    await page.evaluate(async (url) => {
      window.hc = await (await import(`${url}/headcount.mjs`)).connect({ server: url, site: "blog" });
      hc.counter("blog:n").increment(1);
      await hc.flush();
      // This transaction queues behind the deletion.
      const result = (request) => new Promise((resolve) => request.addEventListener("success", () => resolve(request.result)));
      const database = await result(indexedDB.open("headcount"));
      while ((await result(database.transaction("batches").objectStore("batches").count())) > 0);
    }, server.url);
    const mark = `{${createHash("sha256").update(writer).update("site/blog").digest("hex").slice(0, 24)}}hc:mark`;
    const isShort = () => Number(ask("ttl", mark)) <= 3600;
    assert.equal(isShort(), false);
    return { page, isShort };
  }

  const hide = () => {
    Object.defineProperty(document, "visibilityState", { value: "hidden" });
    document.dispatchEvent(new Event("visibilitychange"));
  };

  for (const [how, leave] of Object.entries({
    "its tab closes": (page) => page.close({ runBeforeUnload: true }),
    "its page is left": (page) => page.goto("about:blank"),
    "its client is closed": (page) => page.evaluate(() => (hc.counter("blog:n").increment(1), hc.close())),
  })) {
    test(`goes within an hour once ${how}`, async (t) => {
      const { page, isShort } = await write(t);
      await leave(page);
      await eventually(isShort, true);
    });
  }

  test("is shortened when its page is hidden, until the next batch", async (t) => {
    const { page, isShort } = await write(t);
    await page.evaluate(hide);
    await eventually(isShort, true);
    await page.evaluate(() => (hc.counter("blog:n").increment(1), hc.flush()));
    assert.equal(isShort(), false);
  });

  test("is shortened by a hidden page that has no keepalive, and whose sendBeacon is refused", async (t) => {
    const { page, isShort } = await write(t);
    await page.evaluate(() => {
      delete Request.prototype.keepalive;
      navigator.sendBeacon = () => true;
    });
    await page.evaluate(hide);
    await eventually(isShort, true);
  });

  test("is left alone if another tab may have a copy of a batch", async (t) => {
    const withoutLocks = await write(t, insecureHost);
    const cached = await write(t);
    await cached.page.evaluate(() => {
      hc.counter("blog:n").increment(1);
      for (const event of ["pagehide", "pageshow"]) dispatchEvent(new Event(event));
      return hc.flush();
    });
    const cachedBeforeDeletion = await write(t);
    await cachedBeforeDeletion.page.evaluate(async () => {
      hc.counter("blog:n").increment(1);
      await hc.flush();
      for (const event of ["pagehide", "pageshow"]) dispatchEvent(new Event(event));
    });
    for (const { page } of [withoutLocks, cached, cachedBeforeDeletion]) {
      const sent = await page.evaluate(async () => {
        const { bytesSent } = hc.status();
        await hc.close();
        return hc.status().bytesSent - bytesSent;
      });
      assert.equal(sent, 0);
    }
  });
});
