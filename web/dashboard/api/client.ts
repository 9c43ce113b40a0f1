// Calls to the server. Addresses are relative, so that they work under a proxy's path prefix.

import { asSentence } from "../format/text.ts";

export type Query = Record<string, string | number | undefined>;

export class Refusal extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(asSentence(message));
    this.status = status;
  }
}

/** Fires "ended" when the server no longer accepts the cookie. */
export const session: EventTarget = new EventTarget();

const readPatienceMs = 60_000;
/** Discarding a day rebuilds a site's totals, which the server gives an hour. */
const writePatienceMs = 3_600_000;

export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  const encoded = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return encoded ? `${path}?${encoded}` : path;
}

export function siteRoute(id: string, rest: string = "", query: Query = {}): string {
  return withQuery(`sites/${encodeURIComponent(id)}${rest}`, query);
}

async function send(method: string, route: string, body?: object, signal?: AbortSignal): Promise<Response> {
  const timeout = AbortSignal.timeout(method === "GET" ? readPatienceMs : writePatienceMs);
  const response = await fetch(`v1/${route}`, {
    method,
    headers: { "X-Headcount-Dashboard": "1" },
    ...(body && { body: JSON.stringify(body) }),
    signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
  }).catch(() => {
    throw new Refusal(0, timeout.aborted ? "The server took too long to answer" : "The server cannot be reached");
  });
  if (response.ok) return response;
  if (response.status === 401 && route !== "session") session.dispatchEvent(new Event("ended"));
  // A proxy's error page is not JSON.
  const answer: { error?: { message?: string } } | null = await response.json().catch(() => null);
  throw new Refusal(response.status, answer?.error?.message ?? `The server answered with status ${response.status}`);
}

export async function call<Answer>(method: string, route: string, body?: object, signal?: AbortSignal): Promise<Answer> {
  return (await send(method, route, body, signal)).json();
}

/** A plain link cannot carry the header that makes the cookie count, so files are fetched. */
export async function download(route: string, name: string): Promise<void> {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await (await send("GET", route)).blob());
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), readPatienceMs);
}
