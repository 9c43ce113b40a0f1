import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { promisify } from "node:util";

import { connect, HeadcountError } from "../dist/headcount.mjs";
import { eventually, startServer, temporaryFolder, token } from "./programs.mjs";

let server;
before(async () => (server = await startServer()));
after(() => server.kill());

async function client(t, options = {}) {
  const errors = [];
  const hc = await connect({ server: server.url, token, onError: (error) => errors.push(error), ...options });
  t.after(() => hc.close());
  return { hc, errors };
}

/** Runs a script, which must end by itself, in a folder with downloaded copies of files. */
async function runDownloaded(files, script, flags = []) {
  const folder = temporaryFolder();
  for (const file of files) await writeFile(join(folder, file), (await fetch(`${server.url}/${file}`)).body);
  await writeFile(join(folder, "main.mjs"), `import { connect } from "./headcount.mjs";\n${script}`);
  const { stdout } = await promisify(execFile)(process.execPath, [...flags, "main.mjs"], { cwd: folder, timeout: 25_000 });
  return stdout.trim();
}

test("writes, counts and unions", async (t) => {
  const { hc, errors } = await client(t);
  hc.hll("a").add("x", "y", 1);
  hc.hll("b").add("y", "z", "1");
  hc.bitmap("bits").set(0, 7, 2 ** 32 - 1);
  hc.bitmap("bits").clear(7n);
  hc.counter("views").increment();
  hc.counter("views").increment(-5n);
  assert.deepEqual([0, 7, 2 ** 32 - 1].map(hc.bitmap("bits").localGet), [true, false, true]);
  assert.deepEqual(await Promise.all([hc.count("a"), hc.count("a", "b"), hc.count("bits"), hc.count("views")]), [3, 4, 2, -4]);
  await hc.flush();
  assert.equal(hc.status().state, "online");
  assert.equal(hc.status().unackedBatches, 0);
  hc.forget("a");
  assert.deepEqual([hc.hll("a").localCount(), await server.pfcount("a"), errors], [0, 3, []]);
});

test("a million elements cost a few kilobytes", async (t) => {
  const { hc } = await client(t);
  const sketch = hc.hll("million");
  for (let i = 0; i < 1_000_000; i++) sketch.add(i);
  await hc.flush();
  assert.equal(await server.pfcount("million"), 1009972);
  assert.ok(hc.status().bytesSent > 5000 && hc.status().bytesSent < 7000, `${hc.status().bytesSent} bytes`);
});

test("fetches whole sketches and bitmaps", async (t) => {
  const { hc } = await client(t);
  const ids = [...Array.from({ length: 50_000 }, (_, i) => i * 997), 2 ** 32 - 1];
  hc.bitmap("whole:bits").set(...ids);
  hc.hll("whole:a").add("x", "y");
  hc.hll("whole:b & c").add("y", "z");
  await hc.flush();

  const bits = await hc.fetchBitmap("whole:bits");
  assert.deepEqual([bits.count, bits.has(997), bits.has(998)], [ids.length, true, false]);
  assert.deepEqual([...bits], ids);
  const union = await hc.fetchSketch("whole:a", "whole:b & c");
  assert.deepEqual([union.count, union.registers.filter(Boolean).length], [3, 3]);
  await assert.rejects(hc.fetchBitmap("whole:a"), { code: "wrong_type" });
});

test("bad arguments throw at once and change nothing", async (t) => {
  const { hc } = await client(t);
  const calls = {
    invalid_key: [() => hc.hll(""), () => hc.bitmap(7), () => hc.counter("語".repeat(342)), () => hc.watch(null, () => {})],
    invalid_argument: [
      ...[undefined, null, {}, ["a"], NaN, 2 ** 53, new Uint16Array(1)].map((bad) => () => hc.hll("bad").add("good", bad)),
      ...["1", 1.5, undefined].map((bad) => () => hc.bitmap("bad").set(1, bad)),
      () => hc.counter("bad").increment(0.5),
      () => hc.watch("bad"),
    ],
    out_of_range: [() => hc.bitmap("bad").set(1, -1), () => hc.bitmap("bad").localGet(2 ** 32), () => hc.counter("bad").increment(2n ** 63n)],
  };
  for (const [code, bad] of Object.entries(calls)) {
    for (const call of bad) assert.throws(call, (error) => error instanceof HeadcountError && error.code === code, String(call));
  }
  assert.deepEqual([hc.hll("bad").localCount(), hc.bitmap("bad").localCount()], [0, 0]);
  await assert.rejects(hc.count(), { code: "invalid_key" });
  for (const options of [undefined, { token }, { server: "localhost:8080", token }, { server: server.url }, { server: server.url, token: 1 }]) {
    await assert.rejects(connect(options), { code: "invalid_argument" });
  }
});

test("a refusal rejects one flush, early or late, and the rest is stored", async (t) => {
  const { hc, errors } = await client(t);
  hc.hll("typed").add("x");
  await hc.flush();
  hc.bitmap("typed").set(1);
  hc.hll("beside").add("x");
  await assert.rejects(hc.flush(), { code: "wrong_type", key: "typed" });
  assert.equal(await server.pfcount("beside"), 1);

  hc.bitmap("typed").set(2);
  await eventually(() => errors.length, 2);
  await assert.rejects(hc.flush(), { code: "wrong_type" });
  await hc.flush();
});

test("a wrong token fails the client by name", async (t) => {
  const { hc, errors } = await client(t, { token: "wrong" });
  hc.hll("never").add("x");
  await assert.rejects(hc.flush(), { code: "unauthorized" });
  await assert.rejects(hc.count("never"), { code: "unauthorized" });
  await assert.rejects(hc.fetchSketch("never"), { code: "unauthorized" });
  assert.deepEqual([hc.status().state, errors.map((error) => error.code)], ["failed", ["unauthorized"]]);
});

test("connects while the server is down, and delivers once it is back", async (t) => {
  await server.kill();
  const { hc } = await client(t);
  hc.counter("restart").increment(3);
  const flushed = hc.flush();
  await eventually(() => hc.status().state, "offline");
  await server.restart();
  await flushed;
  assert.equal(await hc.count("restart"), 3);
});

test("close sends what is left, or says what it could not", async (t) => {
  const { hc } = await client(t);
  hc.hll("closing").add("x");
  await hc.close();
  assert.equal(await server.pfcount("closing"), 1);
  assert.throws(() => hc.hll("closing").add("y"), { code: "closed" });

  const paused = await client(t);
  paused.hc.pause();
  paused.hc.hll("closing").add("z");
  const rejected = assert.rejects(paused.hc.flush(), { code: "closed" });
  await paused.hc.close();
  await rejected;
  assert.deepEqual(paused.errors.map((error) => error.code), ["closed"]);
});

/** Makes the next instance's exports pass through change. */
function patchExports(t, change) {
  const { instantiate } = WebAssembly;
  const patched = async (...args) => ({ exports: change({ ...(await instantiate(...args)).exports }) });
  t.mock.method(WebAssembly, "instantiate", patched, { times: 1 });
}

test("a panic discards the instance and is reported once", async (t) => {
  // Asking about a bitmap that was never fetched is a nil dereference in Go.
  patchExports(t, (exports) => ({ ...exports, seal: () => exports.fetchedHas(0, 0) }));
  const { hc, errors } = await client(t);
  await assert.rejects(hc.flush(), { code: "crashed", message: /nil pointer/ });
  assert.throws(() => hc.hll("a").localCount(), { code: "crashed" });
  assert.deepEqual([hc.status().state, errors.map((error) => error.code)], ["failed", ["crashed"]]);
});

test("exhausted memory is a crash that says so", async (t) => {
  patchExports(t, (exports) => ({ ...exports, seal: () => exports.reserve(2 ** 32 - 2 ** 20) }));
  const { hc } = await client(t);
  await assert.rejects(hc.flush(), { code: "crashed", message: /out of memory/ });
});

test("script and module each refuse another version of the other", async (t) => {
  patchExports(t, (exports) => ({ ...exports, handshake: () => 999 }));
  await assert.rejects(client(t), { code: "version_mismatch" });
  patchExports(t, (exports) => ({ ...exports, handshake: () => exports.handshake(999) }));
  await assert.rejects(client(t), { code: "version_mismatch" });
});

test("a downloaded script takes the server's module, and Node exits after close", async () => {
  const script = (options) => `
    const hc = await connect({ server: "${server.url}", token: "${token}", ...${options} });
    hc.watch("downloaded", () => {});
    hc.hll("downloaded").add(hc.status().transport);
    console.log(await hc.count("downloaded"), hc.status().transport);
    await hc.close();`;
  const withSockets = globalThis.WebSocket ? [] : ["--experimental-websocket"];
  assert.equal(await runDownloaded(["headcount.mjs"], script("{}"), ["--no-experimental-websocket"]), "1 post");
  assert.equal(await runDownloaded(["headcount.mjs"], script("{}"), withSockets), "2 websocket");
  const handedOver = `const Socket = WebSocket; delete globalThis.WebSocket; ${script("{ WebSocket: Socket }")}`;
  assert.equal(await runDownloaded(["headcount.mjs"], handedOver, withSockets), "2 websocket");
});

test("a module beside the script needs no server", async () => {
  const script = `
    const hc = await connect({ server: "${server.url}/nothing-here", token: "${token}" }).catch((error) => error);
    console.log(hc.code ?? hc.hll("a").localCount());
    await hc.close?.();`;
  assert.equal(await runDownloaded(["headcount.mjs", "headcount.wasm"], script), "0");
  assert.equal(await runDownloaded(["headcount.mjs"], script), "module_unavailable");
});
