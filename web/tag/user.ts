// The tag's signed-in user. It has a connection of its own, so that visits never travel with the user's token.

import type { CheckIn } from "../sdk/checkins.ts";
import type { TokenSource } from "../sdk/credentials.ts";
import { Engine } from "../sdk/engine.ts";
import { HeadcountError } from "../sdk/errors.ts";
import { requestJson } from "../sdk/http.ts";
import { readOptions, type Options, type Settings } from "../sdk/options.ts";
import { backoff } from "../sdk/renewal.ts";
import { hex } from "../sdk/replica.ts";
import { Session } from "../sdk/session.ts";
import { checkEvent, fetchCalendar } from "../sdk/user.ts";
import { moduleWaitMillis, type LoaderContext, type UserApi } from "./contract.ts";
import { loadModuleIfAllowed } from "./module.ts";

const transient = ["unreachable", "busy", "storage_failed", "credentials_expired", "token_unavailable"];

/** With no session, check-ins go by HTTP. */
interface Connection {
  settings: Settings;
  session?: Session;
}

/** One user from sign-in to sign-out. */
class SignIn {
  private connection: Promise<Connection> | undefined;
  private blockedReason = "";
  private failures = 0;
  private retry: ReturnType<typeof setTimeout> | undefined;
  private ended = false;

  constructor(
    private readonly loader: LoaderContext,
    private readonly options: Pick<Options, "token" | "onCheckIn">,
  ) {}

  /** Connects if not yet connected, and reconnects if consent or an opt-out has changed what is allowed. */
  connect(): Promise<Connection> {
    const [, , blockedReason] = this.loader;
    if (this.blockedReason !== blockedReason()) this.disconnect();
    this.blockedReason = blockedReason();
    if (this.connection) return this.connection;
    clearTimeout(this.retry);
    const connection = (this.connection = this.open());
    connection.catch((error: HeadcountError) => {
      if (this.connection !== connection) return;
      this.warn(error);
      if (!transient.includes(error.code)) return;
      this.connection = undefined;
      this.retry = setTimeout(() => this.connect(), backoff(this.failures++));
    });
    return connection;
  }

  end(): void {
    this.ended = true;
    this.disconnect();
  }

  async checkIn(name: unknown, done: boolean): Promise<CheckIn> {
    const { settings, session } = await this.connect();
    const event = checkEvent(settings, name);
    if (session) return session.checkIn(event, done);
    if (done) return this.post(settings, event);
    await requestJson(settings, "DELETE", `checkins?${new URLSearchParams({ event })}`);
    return { event, first: false };
  }

  /** Every retry has the same request id, so the server deduplicates them and repeats its first response. */
  private async post(settings: Settings, event: string): Promise<CheckIn> {
    const body = { event, request_id: hex(crypto.getRandomValues(new Uint8Array(16))) };
    for (let failures = 0; ; failures++) {
      try {
        return { event, first: (await requestJson<CheckIn>(settings, "POST", "checkins", body)).first };
      } catch (error) {
        if (this.ended || !transient.includes((error as HeadcountError).code)) throw error;
        if ((error as HeadcountError).code === "credentials_expired" && !settings.credentials.renewable) throw error;
      }
      await new Promise((resolve) => setTimeout(resolve, backoff(failures)));
    }
  }

  private async open(): Promise<Connection> {
    const [server, site, blockedReason, identify, , sdkRuledOut] = this.loader;
    if (document.prerendering) await new Promise((resolve) => document.addEventListener("prerenderingchange", resolve));
    const storage = !blockedReason() && identify() ? "tag" : false;
    const settings = await readOptions({ ...this.options, server, site, storage, onError: (error) => this.warn(error) });
    checkEvent(settings);
    const engine = blockedReason() || sdkRuledOut() ? undefined : await this.startEngine(server).catch(() => undefined);
    if (!engine) return { settings };
    const session = new Session(engine, settings);
    await session.start();
    return { settings, session };
  }

  /** Gives no engine while the module is overdue, and connects again once that arrives. */
  private async startEngine(server: string): Promise<Engine | undefined> {
    const loading = loadModuleIfAllowed(server);
    const module = await Promise.race([loading, new Promise<undefined>((resolve) => setTimeout(resolve, moduleWaitMillis))]);
    if (module) return Engine.start(module);
    loading.then(() => this.reconnect()).catch(() => {});
    return undefined;
  }

  private reconnect(): void {
    if (this.ended) return;
    this.disconnect();
    void this.connect();
  }

  private disconnect(): void {
    clearTimeout(this.retry);
    this.connection?.then(({ session }) => session?.close()).catch(() => {});
    this.connection = undefined;
  }

  private warn({ code, message }: HeadcountError): void {
    const [, , , , warnOnce] = this.loader;
    if (code !== "storage_unavailable") warnOnce(`signed-in user: ${code}: ${message}`);
  }
}

export function createUserApi(loader: LoaderContext): UserApi {
  let current: SignIn | undefined;

  function signedIn(): SignIn {
    if (!current) throw new HeadcountError("unauthorized", "call headcount.signIn first");
    return current;
  }

  function signOut(): void {
    current?.end();
    current = undefined;
  }

  return {
    signIn(token: TokenSource, options?: Pick<Options, "onCheckIn">) {
      signOut();
      current = new SignIn(loader, { ...options, token });
      void current.connect();
    },
    signOut,
    checkIn: (event) => signedIn().checkIn(event, true),
    undoCheckIn: async (event) => void (await signedIn().checkIn(event, false)),
    async calendar(event) {
      const { settings } = await signedIn().connect();
      return fetchCalendar(settings, checkEvent(settings, event));
    },
    recheck: () => void current?.connect(),
  };
}
