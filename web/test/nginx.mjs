// Runs the command and the nginx block of docs/guides/deploy.md, with HTTPS on a port of its own.

import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";

import { findNginx, findOpenssl, freePort, start, startServer, temporaryFolder } from "./programs.mjs";

const [nginx, openssl] = [findNginx(), findOpenssl()];
export const skip = nginx.skip || openssl.skip;

const guide = readFileSync(new URL("../../docs/guides/deploy.md", import.meta.url), "utf8");
const [, flags, block] = /```sh\nheadcount serve ([^\n]*)\n```[^`]*```nginx\n(.*?)```/s.exec(guide);

/** Returns the server, as startServer does, and its public address. */
export async function startBehindNginx(t) {
  const [server, port, folder] = [await startServer({}, flags.split(" ")), await freePort(), temporaryFolder()];
  t.after(server.kill);
  const upstream = new URL(server.url);
  const newCertificate = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost -keyout key.pem -out cert.pem";
  execFileSync(openssl.path, newCertificate.split(" "), { cwd: folder, stdio: "pipe" });
  writeFileSync(
    join(folder, "nginx.conf"),
    `daemon off; master_process off; pid nginx.pid; error_log stderr notice; events {}
    http {
      access_log off;
      client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi; uwsgi_temp_path uwsgi; scgi_temp_path scgi;
      server {
        listen 127.0.0.1:${port} ssl http2; ssl_certificate cert.pem; ssl_certificate_key key.pem;
        ${block.replaceAll("127.0.0.1:8080", upstream.host)}
      }
    }`,
  );
  // It logs this once it is listening.
  const proxy = await start(nginx.path, ["-p", folder, "-c", "nginx.conf", "-e", "stderr"], /using the "\w+" event method/);
  t.after(proxy.kill);
  return { server, url: `https://localhost:${port}${upstream.pathname}` };
}
