import assert from "node:assert/strict";
import { once } from "node:events";
import { createConnection } from "node:net";
import { join } from "node:path";
import { test } from "node:test";

import { connect } from "../dist/headcount.mjs";
import { findRedis, start, startServer, temporaryFolder, token } from "./programs.mjs";

const redis = findRedis();
const registers = 16384;
const denseHeader = 16;

/** Starts Redis, and returns a function that runs one command with an integer, status or bulk reply. */
async function startRedis(t) {
  const path = join(temporaryFolder(), "redis.sock");
  const settings = ["--port", "0", "--unixsocket", path, "--save", "", "--hll-sparse-max-bytes", "0"];
  const { kill } = await start(redis.path, settings, /ready to accept connections/i);
  const socket = createConnection(path).setEncoding("latin1");
  t.after(() => (socket.destroy(), kill()));
  return async (words) => {
    socket.write(`*${words.length}\r\n${words.map((word) => `$${word.length}\r\n${word}\r\n`).join("")}`, "latin1");
    for (let reply = ""; ; ) {
      reply += await once(socket, "data");
      const body = reply.indexOf("\r\n") + 2;
      const number = Number(reply.slice(1, body));
      assert.notEqual(reply[0], "-", reply);
      if (body > 1 && reply[0] !== "$") return number;
      if (body > 1 && reply.length === body + number + 2) return Buffer.from(reply.slice(body, -2), "latin1");
    }
  };
}

/** Redis packs a dense sketch at 6 bits a register, lowest bits first. */
function ranksOf(dense) {
  assert.equal(dense.length, denseHeader + (registers * 6) / 8);
  return Uint8Array.from({ length: registers }, (_, index) => {
    const at = denseHeader + ((index * 6) >> 3);
    return ((dense[at] | (dense[at + 1] << 8)) >> ((index * 6) & 7)) & 63;
  });
}

test("the module's registers and counts equal Redis's", { skip: redis.skip }, async (t) => {
  const run = await startRedis(t);
  const server = await startServer();
  const hc = await connect({ server: server.url, token });
  t.after(() => hc.close().then(server.kill));

  await t.test("from 0 to 10 million elements, here and on the server", async () => {
    const sketch = hc.hll("numbers");
    assert.equal(sketch.localCount(), await run(["PFCOUNT", "numbers"]));
    assert.deepEqual(sketch.localRegisters(), new Uint8Array(registers));
    let added = 0;
    for (const size of [1, 2, 10, 100, 1000, 3000, 10_000, 50_000, 100_000, 1_000_000, 10_000_000]) {
      while (added < size) {
        const elements = Array.from({ length: Math.min(10_000, size - added) }, (_, i) => String(added + i));
        added += elements.length;
        const reply = run(["PFADD", "numbers", ...elements]);
        sketch.add(...elements);
        await reply;
      }
      const want = { count: await run(["PFCOUNT", "numbers"]), registers: ranksOf(await run(["GET", "numbers"])) };
      assert.deepEqual({ count: sketch.localCount(), registers: sketch.localRegisters() }, want, `${size} elements`);
      assert.equal(await hc.count("numbers"), want.count);
      assert.deepEqual((await hc.fetchSketch("numbers")).registers, want.registers);
    }
  });

  await t.test("for every kind of element", async () => {
    const texts = ["", "é", "\u0141", "古明地", "🙂", "a\0b", "x".repeat(64), "x".repeat(65), "語".repeat(500_000)];
    const bytes = Uint8Array.of(9, 0, 255, 128, 9).subarray(1, 4);
    hc.hll("kinds").add(...texts, bytes, 42, -1.5, 2n ** 64n);
    const same = [...texts, bytes, "42", "-1.5", "18446744073709551616"];
    await run(["PFADD", "kinds", ...same.map((element) => Buffer.from(element).toString("latin1"))]);
    assert.deepEqual(hc.hll("kinds").localRegisters(), ranksOf(await run(["GET", "kinds"])));
    assert.equal(hc.hll("kinds").localCount(), same.length);
  });
});
