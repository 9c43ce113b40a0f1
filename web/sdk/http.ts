import { HeadcountError, wrapError } from "./errors.ts";
import type { Settings } from "./options.ts";

/** Makes a request with the client's token, and once more with a new one if that has expired. */
export async function request(settings: Settings, method: string, route: string, body?: object): Promise<Uint8Array> {
  const { credentials } = settings;
  const { token } = credentials;
  try {
    return await attempt(settings, method, route, body);
  } catch (error) {
    if ((error as HeadcountError).code !== "credentials_expired" || !credentials.renewable) throw error;
    if (credentials.token === token) await credentials.renew();
    return attempt(settings, method, route, body);
  }
}

/** Calls a route under /v1/sites/SITE/ and parses its JSON response. */
export async function requestJson<T>(settings: Settings, method: string, route: string, body?: object): Promise<T> {
  const bytes = await request(settings, method, `sites/${encodeURIComponent(settings.site)}/${route}`, body);
  try {
    return JSON.parse(new TextDecoder().decode(bytes)) as T;
  } catch (cause) {
    throw wrapError("unreachable", "the answer is not Headcount's", cause);
  }
}

async function attempt({ server, credentials }: Settings, method: string, route: string, body?: object): Promise<Uint8Array> {
  try {
    const response = await fetch(`${server}/v1/${route}`, {
      method,
      credentials: "omit",
      headers: { Authorization: `Bearer ${credentials.token}`, ...(body && { "Content-Type": "application/json" }) },
      ...(body && { body: JSON.stringify(body), keepalive: true }),
    });
    if (response.ok) return new Uint8Array(await response.arrayBuffer());
    const { error } = (await response.json().catch(() => ({}))) as { error?: { code: string; message: string } };
    throw error?.code ? new HeadcountError(error.code, error.message) : new Error(`HTTP ${response.status}`);
  } catch (cause) {
    throw wrapError("unreachable", `cannot reach ${server}`, cause);
  }
}
