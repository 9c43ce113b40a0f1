// Fills in the elements whose data-path names a page, such as those beside each post in a list.

import type { Counts, LoaderContext, SdkClient } from "./contract.ts";

const pageFigures = ["page-visitors", "page-views", "page-online"];
const maxPaths = 1000;
/** A longer path is cut, as that of a visit is. */
const maxUrl = 900;
/** The server takes this many paths in a request, and 64 KiB from a page. */
const maxPosted = 200;
const maxPostedBytes = 60_000;

/** What has been asked for since the last page view. */
interface Asked {
  paths: Set<string>;
  fetched: Set<string>;
}

/** The loader has new counts for each page view. */
const askedFor = new WeakMap<Counts, Asked>();
let observer: MutationObserver | undefined;

/** Shows the counts that are there, and asks for the rest: by the SDK while it has watches to spare, and otherwise by HTTP. */
export async function showPaths([server, site, , , warnOnce]: LoaderContext, counts: Counts, render: () => void, sdk: SdkClient | undefined): Promise<void> {
  if (!observer) {
    // A framework may use an element again for another page.
    observer = new MutationObserver(render);
    observer.observe(document, { attributeFilter: ["data-path"], subtree: true });
  }
  const asked = askedFor.get(counts) ?? { paths: new Set(), fetched: new Set() };
  askedFor.set(counts, asked);
  const missing: string[] = [];
  for (const element of document.querySelectorAll<HTMLElement>("[data-headcount][data-path]")) {
    const figure = element.dataset.headcount!;
    const path = resolve(element.dataset.path!);
    if (!path || !pageFigures.includes(figure)) {
      warnOnce(`no counts: data-path needs a path, and one of ${pageFigures.join(", ")}`);
      continue;
    }
    if (!asked.paths.has(path) && asked.paths.size >= maxPaths) {
      warnOnce(`no counts: a page may show those of ${maxPaths} paths`);
      continue;
    }
    asked.paths.add(path);
    const key = `${figure}:${path}`;
    const watched = sdk?.watchPage(key, (count) => {
      counts[key] = count;
      render();
    });
    if (!watched && !asked.fetched.has(path)) {
      asked.fetched.add(path);
      missing.push(path);
    }
    if (key in counts && element.textContent !== `${counts[key]}`) element.textContent = `${counts[key]}`;
  }
  await Promise.all(inRequests(missing).map((paths) => fetchCounts(`${server}/v1/sites/${site}/counts`, paths, counts).then(render)));
}

/** Reads a path as a link would. The result is ASCII, and empty if the text is no address. */
function resolve(text: string): string {
  try {
    const { pathname, search, hash } = new URL(text, document.baseURI);
    return text.trim() && (pathname + search + hash).slice(0, maxUrl);
  } catch {
    return "";
  }
}

function inRequests(paths: string[]): string[][] {
  const requests: string[][] = [];
  let size = 0;
  for (const path of paths) {
    const last = requests.at(-1);
    const bytes = JSON.stringify(path).length + 1;
    if (last && last.length < maxPosted && size + bytes <= maxPostedBytes) {
      last.push(path);
      size += bytes;
    } else {
      requests.push([path]);
      size = bytes;
    }
  }
  return requests;
}

async function fetchCounts(endpoint: string, paths: string[], counts: Counts): Promise<void> {
  // A body that is sent as text needs no preflight.
  const response = await fetch(endpoint, { method: "POST", body: JSON.stringify({ paths }), credentials: "omit" });
  const { pages, error } = (await response.json()) as { pages: Counts[]; error?: { message: string } };
  if (!response.ok) throw error?.message;
  for (const [i, page] of pages.entries()) {
    // A count that a watch has reported is newer.
    for (const figure of pageFigures) counts[`${figure}:${paths[i]}`] ??= page[figure]!;
  }
}
