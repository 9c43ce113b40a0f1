import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { after, before, describe, test } from "node:test";

import { launch, newProfile, skip } from "./chromium.mjs";
import { eventually, startServer } from "./programs.mjs";
import { serveTaggedSite, userAgent } from "./tagged-site.mjs";

/** It is about noon there, so no test meets midnight. */
const timezone = ["Etc/GMT-12", "Etc/GMT-6", "Etc/GMT", "Etc/GMT+6"][Math.floor(new Date().getUTCHours() / 6)];
const base64 = (text) => Buffer.from(text).toString("base64url");

/** The subject is JSON text, so that a test can give it as a 64-bit number. */
function sign(secret, subject, seconds) {
  const signed = `${base64('{"alg":"HS256","typ":"JWT"}')}.${base64(`{"sub":${subject},"exp":${Math.ceil(Date.now() / 1000) + seconds}}`)}`;
  return `${signed}.${createHmac("sha256", secret).update(signed).digest("base64url")}`;
}

const first = (page, client = "headcount") => page.evaluate(async (name) => (await globalThis[name].checkIn()).first, client);
const codeOf = (page, call) => page.evaluate(`${call}.then(() => "resolved", (error) => error.code)`);
const heard = (page) => page.evaluate(() => globalThis.heard.join());

describe("signed-in users", { skip, timeout: 180_000 }, () => {
  let server, browser;
  before(async () => ([server, browser] = await Promise.all([startServer(), launch()])));
  after(() => Promise.all([browser?.close(), server?.kill()]));

  async function setUp(t, options) {
    const site = await serveTaggedSite(server, { timezone, ...options });
    t.after(site.close);
    const { secret } = await site.report("secret");

    /** A browser whose pages get tokens from backend(). A test may change what that signs. */
    async function device(user, seconds = 600) {
      const profile = await newProfile(t, browser, { userAgent });
      const backend = { subject: JSON.stringify(user), seconds, secret, down: false, calls: 0 };
      await profile.exposeFunction("backend", () => {
        backend.calls++;
        if (backend.down) throw new Error("the backend is down");
        return sign(backend.secret, backend.subject, backend.seconds);
      });
      async function open(path) {
        const page = await profile.newPage();
        await page.goto(site.origin + path);
        return page;
      }
      async function withTag() {
        const page = await open("/");
        await page.evaluate(() => headcount.signIn(globalThis.backend));
        return page;
      }
      /** The page's client is hc, and heard lists its errors and what onCheckIn was told. */
      async function withSdk({ fixedToken = false } = {}) {
        const page = await open("/untagged");
        await page.evaluate(
          async ([url, id, fixed]) => {
            const { connect } = await import(`${url}/headcount.mjs`);
            globalThis.heard = [];
            globalThis.hc = await connect({
              server: url,
              site: id,
              token: fixed ? await globalThis.backend() : globalThis.backend,
              onError: ({ code }) => globalThis.heard.push(code),
              onCheckIn: ({ event }) => globalThis.heard.push(event),
            });
          },
          [server.url, site.id, fixedToken],
        );
        return page;
      }
      return { backend, profile, open, withTag, withSdk };
    }
    return {
      site,
      device,
      online: async () => (await site.report("users/online")).users.toSorted().join(),
      done: async (user, event = "check-in") => (await site.report(`checkins?user=${user}&event=${event}`)).done,
    };
  }

  test("two users go online, check in and leave, and a token expires on the way", async (t) => {
    const { device, online, done } = await setUp(t, { body: '<b data-headcount="users-online"></b>' });
    const [one, two] = await Promise.all([device("user-1"), device("user-2", 3)]);
    const [tagged, otherTab, app] = await Promise.all([one.withTag(), one.withTag(), two.withSdk()]);
    await eventually(online, "user-1,user-2");
    await eventually(() => tagged.textContent("b"), "2");
    assert.deepEqual((await Promise.all([first(tagged), first(otherTab)])).toSorted(), [false, true]);
    assert.equal((await tagged.evaluate(() => headcount.calendar())).currentStreak, 1);

    two.backend.down = true;
    await eventually(online, "user-1");
    const queued = first(app, "hc");
    assert.deepEqual([await app.evaluate(() => hc.localCheckedIn()), await done("user-2")], [true, false]);
    Object.assign(two.backend, { down: false, seconds: 600 });
    assert.equal(await queued, true);
    assert.deepEqual([await online(), await done("user-2"), await heard(app)], ["user-1,user-2", true, "token_unavailable"]);
    assert.equal(await codeOf(app, "hc.undoCheckIn()"), "forbidden");

    await app.close();
    await eventually(() => tagged.textContent("b"), "1");
    await otherTab.close();
    await tagged.evaluate(() => headcount.signOut());
    await eventually(online, "");
    assert.equal(await codeOf(tagged, "headcount.checkIn()"), "unauthorized");
  });

  test("a token is renewed before it expires, and one for another user stops the client", async (t) => {
    const { device, online } = await setUp(t);
    const { backend, profile, withSdk } = await device("user-1", 6);
    await profile.addInitScript(() => {
      globalThis.sockets = [];
      globalThis.WebSocket = class extends WebSocket {
        constructor(...args) {
          super(...args);
          this.overlapped = globalThis.sockets.at(-1)?.readyState === WebSocket.OPEN;
          globalThis.sockets.push(this);
        }
      };
    });
    const page = await withSdk();
    await eventually(() => page.evaluate(() => sockets.some((socket) => socket.overlapped)), true);
    backend.subject = '"user-2"';
    await eventually(() => heard(page), "user_changed");
    assert.equal(await codeOf(page, "hc.checkIn()"), "user_changed");
    await eventually(online, "");
  });

  test("a closed tab's check-in goes out only as its user, and its first is told once", async (t) => {
    const { device, done } = await setUp(t, { users_may_undo: true });
    const { backend, withSdk } = await device("");
    const [owner, neighbour] = ["9007199254740993", "9007199254740992"];
    backend.subject = owner;
    const closing = await withSdk();
    const snapshot = await closing.evaluate(() => {
      hc.pause();
      hc.checkIn("lesson").catch(() => {});
      dispatchEvent(new Event("pagehide"));
      return { ...localStorage };
    });
    await closing.close();

    backend.subject = neighbour;
    const other = await withSdk();
    await other.evaluate(() => hc.flush());
    assert.deepEqual([await done(owner, "lesson"), await done(neighbour, "lesson"), await heard(other)], [false, false, ""]);

    Object.assign(backend, { subject: owner, seconds: 900 });
    const heir = await withSdk();
    await eventually(() => heard(heir), "lesson");
    await heir.close();

    // As if the heir had closed between the ack and the deletion of the batch.
    await other.evaluate((items) => Object.assign(localStorage, items), snapshot);
    const last = await withSdk();
    await eventually(() => last.evaluate(() => hc.localCheckedIn("lesson")), true);
    await last.evaluate(() => hc.flush());
    assert.deepEqual([await done(owner, "lesson"), await heard(last)], [true, ""]);

    await last.evaluate(() => hc.undoCheckIn("lesson"));
    assert.deepEqual([await done(owner, "lesson"), await last.evaluate(() => hc.localCheckedIn("lesson"))], [false, false]);
  });

  test("a wrong or expired token and a bad event get named errors", async (t) => {
    const { device, done } = await setUp(t);
    const { backend, withSdk } = await device("user-1", -600);
    const expired = await withSdk({ fixedToken: true });
    assert.equal(await codeOf(expired, "hc.checkIn()"), "credentials_expired");
    assert.equal(await codeOf(expired, "hc.checkIn('a:b')"), "invalid_argument");
    Object.assign(backend, { seconds: 600, secret: "not the site's secret" });
    assert.equal(await codeOf(await withSdk(), "hc.checkIn()"), "unauthorized");
    assert.equal(await done("user-1"), false);
    backend.down = true;
    await assert.rejects(withSdk(), /the token function failed/);
  });

  test("with no WebAssembly, the tag checks in by HTTP through an expired token and a lost answer", async (t) => {
    const headers = { "Content-Security-Policy": `script-src ${server.url}; connect-src ${server.url}` };
    const { device } = await setUp(t, { headers });
    const { backend, withTag } = await device("user-1", -600);
    const page = await withTag();
    await eventually(() => backend.calls, 1);
    backend.seconds = 600;
    await page.evaluate(() => {
      const real = fetch;
      globalThis.fetch = async (url, init) => {
        const response = await real(url, init);
        if (!url.endsWith("/checkins") || !response.ok || globalThis.lost) return response;
        globalThis.lost = true;
        throw new TypeError("the answer was lost");
      };
    });
    assert.deepEqual([await first(page), await first(page), await page.evaluate(() => lost), backend.calls], [true, false, true, 2]);
  });

  test("while the module hangs the tag checks in by HTTP, and the user is online once it arrives", async (t) => {
    const { device, online } = await setUp(t);
    const { profile, withTag } = await device("user-1");
    const held = [];
    await profile.route("**/*.wasm", (route) => held.push(route));
    assert.deepEqual([await first(await withTag()), await online()], [true, ""]);
    await held[0].continue();
    await eventually(online, "user-1");
  });

  test("an early sign-in stays offline and stores nothing until consent", async (t) => {
    const head = '<script>window.headcount = { queue: [["signIn", backend]] };</script>';
    const { device, online } = await setUp(t, { head, attributes: 'data-consent="required"' });
    const page = await (await device("user-1")).open("/");
    assert.equal(await first(page), true);
    assert.deepEqual([await online(), await page.evaluate(async () => localStorage.length + (await indexedDB.databases()).length)], ["", 0]);
    await page.evaluate(() => headcount.consent(true));
    await eventually(online, "user-1");
    await page.evaluate(() => headcount.consent(false));
    await eventually(online, "");
  });
});
