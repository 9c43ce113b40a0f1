// What the tests of the released scripts and storage share with their recorder.

import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";

import { signJwt } from "./programs.mjs";

export const readFixture = (name) => readFileSync(new URL(`testdata/format1/${name}`, import.meta.url));

/** It is about noon there, so no check-in meets midnight. */
const timezone = ["Etc/GMT-12", "Etc/GMT-6", "Etc/GMT", "Etc/GMT+6"][Math.floor(new Date().getUTCHours() / 6)];

/** Its pages carry the tag, except /untagged. Stored batches name their site, so the caller chooses the id. */
export async function serveSite(server, id, prefixes = [{ prefix: `${id}:q:`, type: "hll" }]) {
  const tag = `<script defer src="${server.url}/headcount.js" data-site="${id}"></script><b data-headcount="site-views"></b>`;
  const host = createServer((request, response) => {
    response.writeHead(200, { "Content-Type": "text/html" });
    response.end(`<!doctype html><link rel="icon" href="data:,">${request.url === "/untagged" ? "" : tag}`);
  });
  await once(host.listen(0, "127.0.0.1").unref(), "listening");
  const origin = `http://localhost:${host.address().port}`;
  await server.call("PUT", `/v1/sites/${id}`, { origins: [origin], timezone, public_counts: true, users_may_undo: true, public: prefixes });
  const report = (route) => server.call("GET", `/v1/sites/${id}/${route}`);
  const { secret } = await report("secret");
  return {
    id,
    report,
    async open(profile, path) {
      const page = await profile.newPage();
      await page.goto(origin + path);
      return page;
    },
    jwtOf: (sub) => signJwt(secret, sub),
  };
}

/** Gives a page clients, by name, and heard: their errors and what onCheckIn was told. */
export function connectClients(page, server, optionsByName) {
  return page.evaluate(
    async ([url, wanted]) => {
      const { connect } = await import(`${url}/headcount.mjs`);
      const [clients, heard] = [(globalThis.clients = {}), (globalThis.heard = [])];
      for (const [name, options] of Object.entries(wanted)) {
        const hear = ({ code, event }) => heard.push(`${name}: ${code ?? event}`);
        clients[name] = await connect({ server: url, ...options, onError: hear, onCheckIn: hear });
      }
    },
    [server.url, optionsByName],
  );
}

/** One client for each way in which a stored batch can be owned. */
export const storingClients = (site, token) => ({
  backend: { token },
  anonymous: { site: site.id },
  named: { site: site.id, storage: "named" },
  user: { site: site.id, token: site.jwtOf("ann") },
  told: { site: site.id, token: site.jwtOf("bob") },
});

/** All that a page's origin has in localStorage and IndexedDB, with bytes as { base64 }. */
export function dumpStorage(page) {
  return page.evaluate(async () => {
    const result = (request) => new Promise((resolve) => request.addEventListener("success", () => resolve(request.result)));
    const stores = [];
    for (const { name: database, version } of await indexedDB.databases()) {
      const opened = await result(indexedDB.open(database));
      for (const name of opened.objectStoreNames) {
        const store = opened.transaction(name).objectStore(name);
        const [keys, values] = await Promise.all([result(store.getAllKeys()), result(store.getAll())]);
        stores.push({ database, version, name, entries: keys.map((key, i) => ({ key, value: values[i] })) });
      }
      opened.close();
    }
    const withBase64 = (_, value) => (value instanceof Uint8Array ? { base64: btoa(String.fromCharCode(...value)) } : value);
    return JSON.parse(JSON.stringify({ now: Date.now(), localStorage: { ...localStorage }, stores }, withBase64));
  });
}

/** The reverse of dumpStorage, for databases of one store. It sets the profile's clock back, since batches last seven days. */
export async function restoreStorage(page, dump) {
  await page.context().addInitScript((behind) => {
    const { now } = Date;
    Date.now = () => now() - behind;
  }, Date.now() - dump.now);
  await page.evaluate(async (text) => {
    const happens = (target, event) => new Promise((resolve) => target.addEventListener(event, resolve));
    const saved = JSON.parse(text, (_, value) => (value?.base64 ? Uint8Array.from(atob(value.base64), (byte) => byte.charCodeAt(0)) : value));
    Object.assign(localStorage, saved.localStorage);
    for (const { database, version, name, entries } of saved.stores) {
      const request = indexedDB.open(database, version);
      request.addEventListener("upgradeneeded", () => {
        const store = request.result.createObjectStore(name);
        for (const { key, value } of entries) store.put(value, key);
      });
      await happens(request, "success");
      request.result.close();
    }
  }, JSON.stringify(dump));
}

/** Stands for the server's address, which is part of a stored batch's owner. */
export const recordedServer = "http://recorded.test";
