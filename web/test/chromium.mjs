import assert from "node:assert/strict";
import { chromium } from "playwright-core";

import { findChromium } from "./programs.mjs";

const { path, skip } = findChromium();
export { skip };

/** A name for loopback that is not a secure context, so its pages have no Web Locks. */
export const insecureHost = "plain.test";

export function launch() {
  return chromium.launch({
    executablePath: path,
    ignoreDefaultArgs: ["--disable-back-forward-cache"],
    args: ["--disable-gpu", "--disable-quic", "--no-proxy-server", `--host-resolver-rules=MAP ${insecureHost} 127.0.0.1`],
  });
}

/** A browser profile with storage of its own. The test fails if anything is thrown into its pages. */
export async function newProfile(t, browser, options) {
  const profile = await browser.newContext(options);
  const thrown = [];
  profile.on("weberror", (event) => thrown.push(event.error()));
  t.after(async () => {
    await profile.close();
    assert.deepEqual(thrown, []);
  });
  return profile;
}
