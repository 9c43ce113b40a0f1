// The system's Firefox, by WebDriver BiDi. Playwright needs a build of its own, so these are Puppeteer's pages.

import assert from "node:assert/strict";
import { launch as launchBrowser } from "puppeteer-core";

import { findFirefox } from "./programs.mjs";

const { path, skip } = findFirefox();
export { skip };

export function launch() {
  return launchBrowser({
    browser: "firefox",
    executablePath: path,
    // Firefox heeds the preference for its settings server only with this.
    env: { ...process.env, MOZ_REMOTE_SETTINGS_DEVTOOLS: "1" },
    extraPrefsFirefox: {
      "services.settings.server": "data:,#remote-settings-dummy/v1",
      "network.captive-portal-service.enabled": false,
      "network.connectivity-service.enabled": false,
      "network.proxy.type": 0,
      "dom.push.connection.enabled": false,
      "browser.region.network.url": "",
      "media.gmp-manager.updateEnabled": false,
      "extensions.systemAddon.update.enabled": false,
      // Whatever else it tries, every name is loopback.
      "network.dns.forceResolve": "127.0.0.1",
      "network.dns.native_https_query": false,
      "network.trr.mode": 5,
      // Spare processes cost more time to start than they save here.
      "dom.ipc.processPrelaunch.enabled": false,
    },
  });
}

/** A page in a profile with storage of its own. The test fails if anything is thrown into it. */
export async function newPage(t, browser) {
  const profile = await browser.createBrowserContext();
  const page = await profile.newPage();
  const thrown = [];
  page.on("pageerror", (error) => thrown.push(error));
  t.after(async () => {
    await profile.close();
    assert.deepEqual(thrown, []);
  });
  return page;
}
