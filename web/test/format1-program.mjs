// A program written against the released SDK. It refers to nothing outside itself, so a page can run it too.

/** Makes every call of the SDK. Returns what they gave, and the names that the SDK offers. */
export async function useEveryCall({ script, server, token, site, jwt }) {
  const sdk = await import(script);
  const errors = [];
  const onError = (error) => errors.push(error.code);
  const client = await sdk.connect({ server, token, onError, storage: false });
  const [hll, bitmap, counter] = [client.hll(`${site}:hll`), client.bitmap(`${site}:bits`), client.counter(`${site}:hits`)];

  client.pause();
  const paused = client.status().state;
  hll.add("a", 1, 2n, Uint8Array.of(97));
  client.hll(`${site}:more`).add("a", "z");
  bitmap.set(3, 4n, 4_294_967_295);
  bitmap.clear(3);
  counter.increment();
  counter.increment(-5n);
  client.resume();
  await client.flush();
  const [sketch, bits] = [await client.fetchSketch(`${site}:hll`), await client.fetchBitmap(`${site}:bits`)];
  const watched = await new Promise((resolve) => {
    const stop = client.watch(`${site}:hits`, (count) => (stop(), resolve(count)));
  });
  const refusal = await client.fetchBitmap(`${site}:hll`).catch((error) => error);
  const results = {
    paused,
    local: [hll.localCount(), hll.localRegisters().filter(Boolean).length, bitmap.localCount(), bitmap.localGet(4)],
    counts: [await client.count(`${site}:hll`, `${site}:more`), await client.count(`${site}:bits`), watched],
    fetched: [sketch.count, sketch.registers.length, bits.count, bits.has(3), ...bits],
    refusal: [refusal instanceof sdk.HeadcountError, refusal.name, refusal.code],
  };
  client.forget(`${site}:hll`);
  results.forgotten = hll.localCount();

  const user = await sdk.connect({ server, site, token: () => jwt, onError });
  const checkIn = await user.checkIn("lesson");
  const calendar = await user.calendar("lesson");
  results.checkedIn = [checkIn.event, checkIn.first, user.localCheckedIn("lesson"), calendar.days.length];
  await user.undoCheckIn("lesson");
  results.undone = (await user.calendar("lesson")).days.length;

  const offered = { sdk, client, hll, bitmap, counter, sketch, bits, status: client.status(), checkIn, calendar };
  const names = Object.entries(offered).flatMap(([owner, value]) => Object.keys(value).map((name) => `${owner}.${name}`));
  await Promise.all([client.close(), user.close()]);
  return { names, results: { ...results, closed: client.status().state, errors } };
}

export const expectedResults = {
  paused: "paused",
  local: [3, 3, 2, true],
  counts: [4, 2, -4],
  fetched: [3, 16_384, 2, false, 4, 4_294_967_295],
  refusal: [true, "HeadcountError", "wrong_type"],
  forgotten: 0,
  checkedIn: ["lesson", true, true, 1],
  undone: 0,
  closed: "closed",
  errors: [],
};
