// Drives an instance of the module directly, with a made-up server. It runs in Node and in browsers.

const encoder = new TextEncoder();
const decoder = new TextDecoder();

/** An instance that folds all that it returns and puts into a digest. */
export async function startInstance(module) {
  let exports;
  let results = [];
  let inputAt, inputSize = 0, clock = 0n;
  const bytes = (at, size) => new Uint8Array(exports.memory.buffer, at >>> 0, size);
  const view = () => new DataView(exports.memory.buffer);
  const float = new Float64Array(1);
  const floatBytes = new Uint8Array(float.buffer);
  const host = { digest: 0, calls: 0, printed: "", refusal: undefined, memory: () => exports.memory.buffer.byteLength };
  function fold(data) {
    let digest = host.digest ^ data.length;
    for (let i = 0; i < data.length; i++) digest = Math.imul(digest ^ data[i], 0x01000193) ^ (digest >>> 15);
    host.digest = digest;
    return data;
  }
  function foldNumber(number) {
    float[0] = number;
    fold(floatBytes);
    return number;
  }
  const noStrings = (countAt, sizeAt) => [countAt, sizeAt].forEach((at) => view().setUint32(at, 0, true));
  const system = {
    args_sizes_get: noStrings,
    environ_sizes_get: noStrings,
    poll_oneoff: (_subscriptions, _events, _count, countAt) => view().setUint32(countAt, 0, true),
    clock_time_get: (_clock, _precision, at) => view().setBigUint64(at, (clock += 1000n), true),
    random_get: (at, size) => bytes(at, size).forEach((_, i, all) => (all[i] = 256 * Math.random())),
    fd_write(_descriptor, vector, _count, writtenAt) {
      const size = view().getUint32(vector + 4, true);
      host.printed += decoder.decode(bytes(view().getUint32(vector, true), size));
      view().setUint32(writtenAt, size, true);
    },
    proc_exit() {
      throw new Error(host.printed);
    },
  };
  ({ exports } = await WebAssembly.instantiate(module, {
    wasi_snapshot_preview1: new Proxy(system, { get: (known, name) => known[name] ?? (() => (name.startsWith("fd_") ? 8 : 0)) }),
    headcount: {
      putNumber: (number) => results.push(foldNumber(number)),
      putText: (at, size) => results.push(decoder.decode(fold(bytes(at, size)))),
      putBytes: (at, size) => results.push(fold(bytes(at, size)).slice()),
      refuse(codeAt, codeSize, at, size) {
        host.refusal = decoder.decode(fold(bytes(codeAt, codeSize)));
        fold(bytes(at, size));
      },
    },
  }));
  exports["_initialize"]();

  host.call = (name, fields = [], ...args) => {
    const encoded = fields.map((field) => (typeof field === "string" ? encoder.encode(field) : new Uint8Array(field.buffer, field.byteOffset, field.byteLength)));
    const size = encoded.reduce((sum, field) => sum + 4 + field.length, 0);
    if (size > inputSize) inputAt = exports.reserve((inputSize = Math.max(size, 65_536))) >>> 0;
    let at = inputAt;
    for (const field of encoded) {
      bytes(at, 4 + field.length).set(field, 4);
      view().setUint32(at, field.length, true);
      at += 4 + field.length;
    }
    results = [];
    host.refusal = undefined;
    host.calls++;
    return foldNumber(exports[name](...args) ?? 0);
  };
  host.collect = (...args) => (host.call(...args), results);
  return host;
}

const unsigned = (number) => (number < 128 ? [number] : [(number % 128) | 128, ...unsigned(Math.floor(number / 128))]);
const sized = (data) => [...unsigned(data.length), ...data];

function reader(data) {
  let at = 0;
  const take = (size) => data.subarray(at, (at += size));
  const number = () => (data[at] < 128 ? data[at++] : (data[at++] & 127) + 128 * number());
  return { take, number, sized: () => take(number()), more: () => at < data.length };
}

/** The server's answer to a message. It tells of each entry, lets fails decide which batches to defer, and asks change for updates. */
function answer(message, { onEntry = () => {}, fails = () => false, change = () => [0] }) {
  const frames = [];
  for (const all = reader(message); all.more(); ) {
    const [type, payload] = [all.number(), reader(all.sized())];
    if (type === 1) frames.push(0x81, 0);
    if (type === 4 || type === 5) frames.push(0x84, ...sized([...unsigned(payload.number()), 14]));
    if (type === 7) frames.push(0x86, 0);
    if (type === 10) frames.push(0x87, ...sized([...unsigned(payload.number()), 1, ...sized(change())]));
    if (type !== 2) continue;
    const batch = [...payload.take(16), ...unsigned(payload.number())];
    payload.number();
    payload.number();
    while (payload.more()) onEntry(payload.number(), payload.sized(), payload.sized());
    frames.push(...(fails() ? [0x83, ...sized([...batch, 50, ...sized(encoder.encode("busy"))])] : [0x82, ...sized([...batch, 0])]));
  }
  return Uint8Array.from(frames);
}

/** Takes steps until the replica waits, and returns its events. */
export function sync(host, now, server = {}) {
  for (let action, message; ([action, message] = host.collect("step", [], now)), action !== "wait"; ) {
    if (action === "dial") host.call("opened", [], now);
    const reply = action === "send" || action === "post" ? answer(message, server) : [];
    if (reply.length > 0) host.call("receive", [reply], now);
    if (action === "post") host.call("closed", [], now);
  }
  return host.collect("events");
}

export const startReplica = (host, writer = 1) => host.call("start", [new Uint8Array(16).fill(writer), "site", "token"], 1, 1);

/** Makes so many calls of all kinds, and returns the digest of all their results. */
export async function runSeeded(module, seed, calls) {
  const below = (limit) => Math.floor((((seed = (Math.imul(seed, 1_664_525) + 1_013_904_223) >>> 0) >>> 4) / 2 ** 28) * limit);
  const some = (most, make) => Array.from({ length: 1 + below(1 + below(most)) }, make);
  const key = (kind) => `${kind}:${below(1 + below(40))}`;
  const noise = (data) => data.map((byte) => (below(40) === 0 ? below(256) : byte));
  const host = await startInstance(module);
  let now = 1_700_000_000_000, writer = 1, visits = 0, records = [], value = [0], valueRecord = new Uint8Array();
  const followers = new Set();
  startReplica(host, writer);

  function readBack(kind, _key, entry) {
    const data = below(4) === 0 ? noise(entry) : entry;
    // A sketch's and a bitmap's entries have the numbers and the encodings of their whole values.
    if (kind <= 2 && entry.length < 2000) value = [kind, ...entry];
    if (kind === 1 && below(8) === 0) host.call("parseSketch", [data]);
    if (kind !== 2 || below(4) > 0) return;
    const handle = below(8);
    host.call("parseBitmap", [data], handle);
    if (host.refusal) return;
    host.call("fetchedIDs", [], handle, below(1000), 20);
    if (below(2) === 0) host.call("releaseFetched", [], handle);
  }
  function ids() {
    const [first, step] = [below(1 + below(2 ** 22)), [1, 3, 70_000][below(3)]];
    return Uint32Array.from(some(step < 4 && below(50) === 0 ? 9000 : 8, (_, i) => first + i * step));
  }
  function add() {
    const elements = some(below(100) === 0 ? 3000 : 4, () => `élément ${below(2 ** 28)}`);
    host.call("add", [key("h"), ...elements], elements.length);
  }
  const change = () => [value, value, [], [3, below(128)], below(20) === 0 ? [6, below(128), below(128)] : [0]][below(5)];
  function follow() {
    const request = host.call("follow", [`${"hbc"[below(3)]}:${below(3)}`]);
    followers.add(request);
    host.call("delayFollow", [], request, now, below(200));
    host.call("restoreFollow", [below(8) === 0 ? noise(valueRecord) : valueRecord], request);
  }
  function readView() {
    const request = [...followers][below(followers.size)];
    if (!request) return;
    host.call(["viewCount", "viewRegisters", "viewIDs", "followConfirmed"][below(4)], [], request);
    host.call("viewHas", [], request, below(5000));
    host.call("viewChanges", [], request, below(2));
    if (below(4) === 0) [valueRecord] = host.collect("followRecord", [], request);
    if (below(2) === 0 && followers.delete(request)) host.call("unfollow", [], request);
  }
  function patch() {
    const [changed = "b:0"] = records.length > 0 ? host.collect("changedKeys", [records.at(-1)]) : [];
    const [patched = valueRecord] = host.collect("patchRecord", [changed, below(2) ? valueRecord : "", ...records], records.length, below(2));
    host.call("restoreLocal", [changed, patched]);
  }
  function exchange() {
    const events = sync(host, (now += below(400)), { onEntry: readBack, fails: () => below(20) === 0, change });
    for (let at = 0; at < events.length; at += 10) if (events[at] === "sealed") records = [...records.slice(-5), events[at + 3]];
  }
  function restart() {
    startReplica(host, ++writer);
    visits = 0;
    followers.clear();
    host.call("adopt", records.map((record) => (below(8) === 0 ? noise(record) : record)), now, records.length);
  }
  const operations = [
    [300, add],
    [200, () => host.call("setBits", [key("b"), ids()], below(4) > 0)],
    [80, () => host.call("increment", [key("c")], BigInt(below(100) - 20) << BigInt(below(100) === 0 ? 57 : 0))],
    [80, () => host.call("sketchCount", [key("h")])],
    [80, () => host.call("bitCount", [key("b")])],
    [80, () => host.call("getBit", [key("b")], below(5000))],
    [30, exchange],
    [20, () => host.call("visit", [`/page/${below(100)}`, "example.com", "", new Uint8Array(16).fill(below(256))], now, ++visits, now)],
    [10, () => host.call("checkIn", ["site", key("e").replace(":", "-")], now, below(2))],
    [10, () => host.call("acked", [], host.call("seal", [], now))],
    [10, () => host.call("query", [key("h"), key("h")], now, 2)],
    [5, () => host.call("cancel", [], host.call("watch", [key("h")]) - below(2))],
    [5, () => host.call("claim", [key("b")], now, below(5000))],
    [3, follow],
    [6, readView],
    [2, patch],
    [5, () => host.call("forget", [key("hb"[below(2)])])],
    [5, () => host.call("here", ["12345678", `/page/${below(9)}`])],
    [3, () => host.call("add", [below(2) ? "" : "k".repeat(5000), "x"], 1)],
    [2, () => host.call("beacon", [], now, 60_000)],
    [2, () => host.call("sketchRegisters", [key("h")])],
    [1, () => host.call("closed", [], now)],
    [1, () => below(20) === 0 && host.call("receive", [Uint8Array.from(some(30, () => below(256)))], now)],
    [1, () => below(10) === 0 && restart()],
  ].flatMap(([weight, operation]) => Array(weight).fill(operation));
  while (host.calls < calls) operations[below(operations.length)]();
  return host.digest;
}
