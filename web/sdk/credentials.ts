import { HeadcountError, wrapError } from "./errors.ts";

export type TokenSource = string | (() => string | Promise<string>);

export const maxCredentialLength = 4096;
/** A token function that hangs must not stop renewals for good. */
const tokenTimeoutMillis = 30_000;

/** A client's token, and the means to get the next one for the same user. */
export class Credentials {
  /** Called after each new token. */
  onRenewed: () => void = () => {};
  /** The JWT's subject. It is not verified here, and only keeps different users' stored batches apart. */
  readonly user: string | undefined;

  private renewal: Promise<void> | undefined;

  private constructor(
    public token: string,
    private readonly source: TokenSource,
  ) {
    this.user = claimsOf(token)?.user;
  }

  static async obtain(source: TokenSource): Promise<Credentials> {
    return new Credentials(await getToken(source), source);
  }

  get renewable(): boolean {
    return typeof this.source === "function";
  }

  /** By this device's clock, which may be wrong. */
  millisLeft(): number {
    return (claimsOf(this.token)?.expiry ?? NaN) - Date.now();
  }

  /** Calls that overlap share one call of the token function. */
  renew(): Promise<void> {
    return (this.renewal ??= this.replaceToken().finally(() => (this.renewal = undefined)));
  }

  private async replaceToken(): Promise<void> {
    const token = await getToken(this.source);
    if (claimsOf(token)?.user !== this.user) throw new HeadcountError("user_changed", "the new token is for another user");
    if (token === this.token) return;
    this.token = token;
    this.onRenewed();
  }
}

async function getToken(source: TokenSource): Promise<string> {
  if (typeof source === "string") return source;
  let timer: ReturnType<typeof setTimeout> | undefined;
  try {
    const timeout = new Promise<never>((_, reject) => (timer = setTimeout(reject, tokenTimeoutMillis, "no answer in time")));
    const token = await Promise.race([source(), timeout]);
    if (typeof token === "string" && token.length <= maxCredentialLength && claimsOf(token)) return token;
    throw new Error("it gave no JWT with a sub");
  } catch (cause) {
    throw wrapError("token_unavailable", "the token function failed", cause);
  } finally {
    clearTimeout(timer);
  }
}

function claimsOf(token: string): { user: string; expiry: number } | undefined {
  try {
    const base64 = token.split(".")[1]!.replaceAll("-", "+").replaceAll("_", "/");
    const json = new TextDecoder().decode(Uint8Array.from(atob(base64), (character) => character.charCodeAt(0)));
    // As numbers, two 64-bit ids could round to one user.
    const { sub, exp } = JSON.parse(json.replace(/("sub"\s*:\s*)(-?\d+)/g, '$1"$2"')) as { sub?: unknown; exp: number };
    return typeof sub === "string" ? { user: sub, expiry: exp * 1000 } : undefined;
  } catch {
    return undefined;
  }
}
