// Finds and starts the real programs that the tests drive.

import { execFileSync, spawn } from "node:child_process";
import { createHmac } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const token = "admin-token-of-the-web-tests";

const scratch = mkdtempSync(join(tmpdir(), "headcount-web-"));
const children = new Set();
process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL");
  rmSync(scratch, { recursive: true, force: true, maxRetries: 3 });
});

export function temporaryFolder() {
  return mkdtempSync(join(scratch, "folder-"));
}

/** Returns a program's path, or the reason to skip its tests. In CI a missing program fails. */
function find(variable, names, advice) {
  const folders = [...(process.env.PATH ?? "").split(delimiter), "/usr/sbin"];
  const path = process.env[variable] || names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
  if (path) return { path, skip: false };
  const skip = `${names[0]} is missing: ${advice}, or set ${variable} to its path`;
  if (process.env.CI === "true") throw new Error(skip);
  return { skip };
}

export const findChromium = () =>
  find("HEADCOUNT_TEST_CHROMIUM", ["chromium", "chromium-browser", "google-chrome"], "install it (apt-get install chromium)");

export const findFirefox = () => find("HEADCOUNT_TEST_FIREFOX", ["firefox-esr", "firefox"], "install it (apt-get install firefox-esr)");

export const findNginx = () => find("HEADCOUNT_TEST_NGINX", ["nginx"], "install it (apt-get install nginx)");

export const findOpenssl = () => find("HEADCOUNT_TEST_OPENSSL", ["openssl"], "install it (apt-get install openssl)");

export const findRedis = () => find("HEADCOUNT_TEST_REDIS", ["redis-server"], "install it (apt-get install redis-server)");

let binary = process.env.HEADCOUNT_BIN;

function headcountBinary() {
  if (!binary) {
    binary = join(scratch, "headcount");
    execFileSync("go", ["build", "-o", binary, "./cmd/headcount"], { cwd: fileURLToPath(new URL("../..", import.meta.url)) });
  }
  return binary;
}

/** Starts a program and waits for its output to match ready. */
export async function start(path, args, ready, env = {}) {
  const child = spawn(path, args, { env: { ...process.env, ...env } });
  children.add(child);
  const exited = once(child, "exit");
  let output = "";
  const match = await new Promise((resolve, reject) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (chunk) => {
        output += chunk;
        if (ready.test(output)) resolve(ready.exec(output));
      });
    }
    exited.then(() => reject(new Error(`${path} ended early:\n${output}`)), reject);
  });
  async function kill() {
    child.kill("SIGKILL");
    await exited;
  }
  return { match, kill };
}

/** For a program that cannot pick a port itself. */
export async function freePort() {
  const listener = createServer();
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const { port } = listener.address();
  await once(listener.close(), "close");
  return port;
}

/** A server with the demo on. After kill(), restart() brings it back on the same ports and data. */
export async function startServer(env = {}, flags = [], program = headcountBinary()) {
  const data = temporaryFolder();
  const serve = (http, resp) =>
    start(program, ["serve", "--http", http, "--data", data, "--demo", ...flags], /Listening on (http:\/\/\S+)\s/, {
      HEADCOUNT_ADMIN_TOKEN: token,
      HEADCOUNT_RESP: resp,
      ...env,
    });
  let running = await serve("127.0.0.1:0", "127.0.0.1:0");
  const url = running.match[1];
  const resp = /Redis port on (\S+)/.exec(running.match.input)?.[1] ?? "off";

  async function call(method, path, body) {
    const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json", Connection: "close" };
    const response = await fetch(url + path, { method, headers, ...(body && { body: JSON.stringify(body) }) });
    if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
    return response.json();
  }
  return {
    url,
    resp,
    call,
    pfcount: async (key) => (await call("GET", `/v1/pfcount?key=${key}`)).count,
    bitcount: async (key) => (await call("GET", `/v1/bitcount?key=${key}`)).count,
    kill: () => running.kill(),
    async restart() {
      running = await serve(new URL(url).host, resp);
    },
  };
}

/** A user's JWT that lasts an hour. */
export function signJwt(secret, sub) {
  const parts = [{ alg: "HS256" }, { sub, exp: Math.ceil(Date.now() / 1000) + 3600 }];
  const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
  return `${signed}.${createHmac("sha256", secret).update(signed).digest("base64url")}`;
}

/** Waits until read() gives want. */
export async function eventually(read, want) {
  const deadline = Date.now() + 20_000;
  for (let got = await read(); got !== want; got = await read()) {
    if (Date.now() > deadline) throw new Error(`still ${got}, not ${want}: ${read}`);
    await sleep(25);
  }
}
