import assert from "node:assert/strict";
import { test } from "node:test";

import { launch, newProfile, skip } from "./chromium.mjs";
import { startServer, token } from "./programs.mjs";

test("the dashboard's rights and identity provider", { skip, timeout: 120_000 }, async (t) => {
  const [server, browser] = await Promise.all([startServer(), launch()]);
  const page = await (await newProfile(t, browser)).newPage();
  t.after(() => browser.close().then(server.kill));
  const app = (method, body) => server.call(method, "/v1/sites/app", body);
  const card = (name) => page.getByRole("region", { name, exact: true });
  const press = (name, within) => within.getByRole("button", { name, exact: true }).click();
  const sees = (text, within) => within.getByText(text).first().waitFor();

  await app("PUT", { public: [{ prefix: "app:seats:", type: "bitmap", max_offset: 99 }] });
  await page.goto(`${server.url}/dashboard#/sites/app/settings`);
  await page.getByLabel("Admin token").fill(token);
  await page.keyboard.press("Enter");

  await t.test("a prefix's rights are set, shown and changed, but never over another's change", async () => {
    const prefixes = card("Public prefixes");
    const row = (name) => prefixes.getByRole("listitem").filter({ hasText: name });
    const rights = async () => (await app("GET")).public.map(({ readable = false, owner = "nobody" }) => `${readable} ${owner}`);
    await prefixes.getByLabel("Prefix", { exact: true }).fill("app:read:");
    await prefixes.getByLabel("Each key belongs").check();
    await press("Add the prefix", prefixes);
    await sees("Only its own user may write and read a key", row("app:read:"));

    await press("Rights of app:seats:", prefixes);
    await row("app:seats:").getByLabel("Readable").check();
    await press("Save", prefixes);
    await sees("Anyone may write a key, and read its whole value", row("app:seats:"));
    assert.deepEqual(await rights(), ["true nobody", "false user"]);
    const [seats, read] = (await app("GET")).public;
    assert.equal(seats.max_offset, 99);

    await press("Rights of app:read:", prefixes);
    await row("app:read:").getByLabel("Readable").check();
    await app("PUT", { public: [seats, { ...read, owner: undefined }] });
    await press("Save", prefixes);
    await sees("Not saved", prefixes);
    assert.deepEqual(await rights(), ["true nobody", "false nobody"]);
    await row("app:read:").getByLabel("Each key belongs").check();
    await press("Save", prefixes);
    await sees(/^Saved$/, prefixes);
    assert.deepEqual(await rights(), ["true nobody", "true user"]);
  });

  await t.test("a provider is set and removed, but never over another's change", async () => {
    const form = card("Identity provider");
    const provider = { jwks_url: "http://127.0.0.1:1/jwks", issuer: "https://id.example/", audience: "api" };
    async function save(...texts) {
      for (const [i, label] of ["JWKS address", "Issuer", "Audience"].entries()) await form.getByLabel(label, { exact: true }).fill(texts[i] ?? "");
      await press("Save", form);
    }
    await save(provider.jwks_url);
    await sees("all three", form);
    await save(...Object.values(provider));
    await sees("Not in use", card("JWT secret"));
    assert.deepEqual((await app("GET")).identity_provider, provider);

    await form.getByLabel("Issuer", { exact: true }).fill("");
    await app("PUT", { identity_provider: { ...provider, audience: "theirs" } });
    await save();
    await sees(/Not saved.*theirs/, form);
    assert.equal((await app("GET")).identity_provider.audience, "theirs");
    await press("Save", form);
    await sees(/^Saved$/, form);
    assert.equal((await app("GET")).identity_provider, undefined);
  });
});
