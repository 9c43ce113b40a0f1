// Runs the pages of docs/guides/follow.md as they are written, but for the addresses.

import assert from "node:assert/strict";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { fileURLToPath } from "node:url";
import { createServer } from "vite";

import { launch, newProfile, skip } from "./chromium.mjs";
import { eventually, freePort, signJwt, startServer, temporaryFolder } from "./programs.mjs";

const ticked = (page) => page.evaluate(() => [...document.querySelectorAll(":checked")].map(({ id }) => id).join());

describe("the guide to following", { skip, timeout: 120_000 }, () => {
  let server, browser, vite, origin;

  before(async () => {
    [server, browser] = await Promise.all([startServer(), launch()]);
    const [root, port] = [temporaryFolder(), await freePort()];
    origin = `http://127.0.0.1:${port}`;
    const guide = readFileSync(new URL("../../docs/guides/follow.md", import.meta.url), "utf8")
      .replaceAll("http://127.0.0.1:8080", server.url)
      .replaceAll("http://localhost:3000", origin);
    await server.call("PUT", "/v1/sites/club", JSON.parse(/-X PUT -d '(.*?)'/s.exec(guide)[1]));
    for (const [, name, text] of guide.matchAll(/^cat >club\/(\S+) <<'END'\n(.*?)^END$/gms)) writeFileSync(join(root, name), text);
    mkdirSync(join(root, "public"));
    writeFileSync(join(root, "public/headcount-token"), signJwt((await server.call("GET", "/v1/sites/club/secret")).secret, "ann"));
    symlinkSync(fileURLToPath(new URL("../node_modules", import.meta.url)), join(root, "node_modules"));
    vite = await createServer({ root, configFile: false, cacheDir: join(root, "cache"), logLevel: "warn", server: { host: "127.0.0.1", port } });
    await vite.listen();
  });
  after(() => Promise.all([vite?.close(), browser?.close(), server?.kill()]));

  async function openDevice(t, path) {
    const page = await (await newProfile(t, browser)).newPage();
    await page.goto(origin + path);
    return page;
  }

  test("the read list is shared by a user's devices", async (t) => {
    await server.call("POST", "/v1/setbit", { key: "club:read:ann", offset: 3, value: 1 });
    const [laptop, phone] = [await openDevice(t, "/read.html"), await openDevice(t, "/read.html")];
    for (const page of [laptop, phone]) await eventually(() => ticked(page), "3");
    await laptop.getByLabel("Sketches").check();
    await phone.getByLabel("Counters").uncheck();
    for (const page of [laptop, phone]) await eventually(() => ticked(page), "1");
    await phone.reload();
    await eventually(() => ticked(phone), "1");
  });

  test("a seat that two click at once goes to one", async (t) => {
    const pages = [await openDevice(t, "/seats.html"), await openDevice(t, "/seats.html")];
    for (const page of pages) await page.getByText("40 free.").waitFor();
    // With the server away, neither can hear of the other's click before making its own.
    await server.kill();
    for (const page of pages) await page.getByRole("button", { name: "12" }).click();
    await server.restart();
    const news = async () => (await Promise.all(pages.map((page) => page.textContent("p")))).toSorted().join(" | ");
    await eventually(news, "39 free. Seat 12 is yours. | 39 free. Someone else got seat 12.");
    await pages[0].getByRole("button", { name: "39" }).click();
    await pages[1].getByText("38 free.").waitFor();
    assert.deepEqual(await pages[1].locator("button:disabled").allTextContents(), ["12", "39"]);
  });
});
