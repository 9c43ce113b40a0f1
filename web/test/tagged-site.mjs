// A site on another origin whose pages carry the tag, for the tag's tests and its benchmark.

import { once } from "node:events";
import { createServer } from "node:http";

/** Headless Chromium's own name is on the list of bots. */
export const userAgent = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Safari/537.36";

let sites = 0;

/** Every path gives the same page. The tag comes from tagFrom, and the other options are the site's settings. */
export async function serveTaggedSite(server, { attributes = "", head = "", body = "", headers = {}, tagFrom = server.url, ...settings } = {}) {
  const id = `site-${++sites}`;
  const tag = `<script defer src="${tagFrom}/headcount.js" data-site="${id}" ${attributes}></script>`;
  const host = createServer((request, response) => {
    response.writeHead(200, { "Content-Type": "text/html; charset=utf-8", ...headers });
    response.end(`<!doctype html><title>Blog</title><link rel="icon" href="data:,">${head}${request.url === "/untagged" ? "" : tag}<body>${body}`);
  });
  await once(host.listen(0, "127.0.0.1"), "listening");
  const origin = `http://localhost:${host.address().port}`;
  await server.call("PUT", `/v1/sites/${id}`, { origins: [origin], public_counts: true, ...settings });
  const report = (route) => server.call("GET", `/v1/sites/${id}/${route}`);
  return {
    id,
    origin,
    tag,
    report,
    /** Visitors and views, as "1/4". */
    async totals(query = "") {
      const { visitors, views } = await report(`stats?${query}`);
      return `${visitors}/${views}`;
    },
    /** The rows of a report, as "/a 2, /b 1" with their views. */
    async views(table = "pages") {
      const rows = (await report(table))[table];
      return rows.map((row) => `${row.path ?? row.host ?? row.name} ${row.views}`).toSorted().join(", ");
    },
    online: async () => (await report("online")).online,
    close() {
      host.close();
      host.closeAllConnections();
    },
  };
}
