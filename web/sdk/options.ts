import { invalid } from "./arguments.ts";
import { callHost, HeadcountError, type Report } from "./errors.ts";
import type { SocketConstructor } from "./link.ts";
import { hex } from "./replica.ts";

export interface Options {
  /** The server's http or https address. */
  server: string | URL;
  /** A site id, for an anonymous page. */
  site?: string;
  token?: string;
  /** Takes the errors of background work, which otherwise go to console.warn. */
  onError?: (error: HeadcountError) => unknown;
  /** False stores nothing in the browser. A name keeps this client's batches apart from others'. */
  storage?: boolean | string;
  /** Stands in for the global WebSocket, which Node 20 lacks. */
  WebSocket?: SocketConstructor;
}

export interface Settings {
  /** With no slash at its end. */
  server: string;
  site: string;
  token: string;
  /** Marks the stored batches that may go out with these credentials. With none, nothing is stored. */
  owner: string | undefined;
  Socket: SocketConstructor | undefined;
  report: Report;
  /** The writer that the tag has begun to number batches under. */
  writer?: Uint8Array;
}

const maxCredentialLength = 4096;

export async function readOptions(options: Options): Promise<Settings> {
  if (typeof options !== "object" || options === null) throw invalid("connect takes { server, site } or { server, token }", options);
  const { site = "", token = "", onError = warn, storage = true, WebSocket: Socket = globalThis.WebSocket } = options;
  const server = readServer(options.server);
  for (const [name, value] of Object.entries({ site, token })) {
    if (typeof value !== "string" || value.length > maxCredentialLength) {
      throw new HeadcountError("invalid_argument", `${name} must be a string of at most ${maxCredentialLength} characters`);
    }
  }
  if (!site && !token) throw new HeadcountError("invalid_argument", "connect needs a site or a token");
  if (typeof onError !== "function") throw invalid("onError must be a function", onError);
  if (typeof storage !== "boolean" && typeof storage !== "string") throw invalid("storage must be a boolean or a name", storage);
  if (Socket !== undefined && typeof Socket !== "function") throw invalid("WebSocket must be a class", Socket);
  const owner = await ownerOf(server, site, token, storage);
  return { server, site, token, owner, Socket, report: (error) => callHost(onError, error, warn) };
}

function warn(problem: unknown): void {
  console.warn("Headcount:", problem);
}

function readServer(server: string | URL): string {
  try {
    const { protocol, origin, pathname } = new URL(server);
    if (protocol === "http:" || protocol === "https:") return origin + pathname.replace(/\/+$/, "");
  } catch {
    // Refused below, like any other address that will not do.
  }
  throw invalid("server must be an http:// or https:// address", server);
}

async function ownerOf(server: string, site: string, token: string, storage: boolean | string): Promise<string | undefined> {
  // A plain-http page has no means to hash a token, and the token itself is never stored.
  if (storage === false || typeof document === "undefined" || (token && !crypto.subtle)) return undefined;
  const digest = token && hex(new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(token))));
  return JSON.stringify([server, site, digest, storage === true ? "" : storage]);
}
