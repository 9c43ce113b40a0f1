import assert from "node:assert/strict";
import { chromium } from "playwright-core";

import { findChromium } from "./programs.mjs";

const { path, skip } = findChromium();
export { skip };

/** A name for loopback that is not a secure context, so its pages have no Web Locks. */
export const insecureHost = "plain.test";

// The address bar's popups load in each new window, and took a third of the tag tests' processor time.
// Naming any feature replaces Playwright's own list, so that follows them.
const disabledFeatures = `WebUIOmniboxPopup WebUIOmniboxAimPopup
  AvoidUnnecessaryBeforeUnloadCheckSync DestroyProfileOnBrowserClose HttpsUpgrades HttpsFirstBalancedModeAutoEnable
  LensOverlay MediaRouter PaintHolding SuppressFullscreenFromUnfocusedView ThirdPartyStoragePartitioning
  AvoidCorsURLLoaderRestartOnRedirect OptimizationHints NetworkTimeServiceQuerying AimEnabled PreconnectToSearch`.split(/\s+/);

export function launch() {
  return chromium.launch({
    executablePath: path,
    ignoreDefaultArgs: ["--disable-back-forward-cache"],
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--no-proxy-server",
      `--host-resolver-rules=MAP ${insecureHost} 127.0.0.1`,
      `--disable-features=${disabledFeatures.join(",")}`,
    ],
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
