import assert from "node:assert/strict";
import { after, before, describe, test } from "node:test";
import { Redis } from "ioredis";
import { createClient } from "redis";

import { launch, newProfile, skip } from "./chromium.mjs";
import { eventually, startServer, token } from "./programs.mjs";

describe("the Redis port", { timeout: 120_000 }, () => {
  let server;
  before(async () => (server = await startServer()));
  after(() => server?.kill());

  async function nodeRedis(t) {
    const client = await createClient({ url: `redis://${server.resp}` }).connect();
    t.after(() => client.close());
    return client;
  }

  test("serves node-redis with its default settings", async (t) => {
    const client = await nodeRedis(t);
    assert.deepEqual(await Promise.all([client.pfAdd("node:seen", ["a", "b"]), client.get("absent")]), [1, null]);
    const replies = await client.multi().pfAdd("node:seen", "c").pfCount("node:seen").setBit("node:read", 9, 1).bitCount("node:read").exec();
    assert.deepEqual(replies, [1, 3, 0, 1]);
    await assert.rejects(client.pfCount("node:read"), /WRONGTYPE/);
    assert.deepEqual([await server.pfcount("node:seen"), await server.bitcount("node:read")], [3, 1]);
  });

  test("serves ioredis with its default settings", async (t) => {
    const client = new Redis(`redis://${server.resp}`);
    t.after(() => client.quit());
    assert.deepEqual(await client.pipeline().pfadd("io:seen", "a", "b").get("absent").exec(), [
      [null, 1],
      [null, null],
    ]);
    assert.deepEqual(await client.multi().setbit("io:read", 7, 1).getBuffer("io:read").exec(), [
      [null, 0],
      [null, Buffer.of(1)],
    ]);
    await client.set("io:copy", await client.getBuffer("io:seen"));
    assert.equal(await server.pfcount("io:copy"), 2);
  });

  test("shares its keys with a browser, and wakes its watch", { skip }, async (t) => {
    const [client, browser] = await Promise.all([nodeRedis(t), launch()]);
    const page = await (await newProfile(t, browser)).newPage();
    t.after(() => browser.close());
    await page.goto(`${server.url}/healthz`);
    await page.evaluate(
      async (options) => {
        const hc = await (await import(`${options.server}/headcount.mjs`)).connect(options);
        hc.watch("shared:seen", (count) => (window.seen = count));
        hc.hll("shared:seen").add("satori");
        hc.bitmap("shared:read").set(10);
        await hc.flush();
      },
      { server: server.url, token },
    );
    assert.deepEqual([await client.pfCount("shared:seen"), await client.getBit("shared:read", 10)], [1, 1]);
    assert.equal(await client.pfAdd("shared:seen", "satori"), 0);

    const seen = () => page.evaluate(() => window.seen);
    await eventually(seen, 1);
    await client.pfAdd("shared:seen", "koishi");
    await eventually(seen, 2);
    await client.del("shared:seen");
    await eventually(seen, 0);
  });
});
