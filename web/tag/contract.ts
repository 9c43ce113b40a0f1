// What the loader and the SDK pass each other. Tuples keep property names out of the loader's 3 kB.

import type { Client, Options } from "../sdk/index.ts";

/** Undefined in storage-free mode. */
export type Identity = [id: number[], presenceToken: number[]] | undefined;

/** One batch of the loader's writer. The event is empty for a page view. */
export type Visit = [sequence: number, at: number, url: string, referrer: string, event: string, identity: Identity];

/** The SDK, once it runs. */
export interface Live {
  /** Takes visits for good, and the address of the page that is now shown. */
  send(visits: Visit[], url: string): void;
  /** Keeps show told of one of that page's figures. Returns false while it may not connect. */
  watch(figure: string, show: (figure: string, count: number) => void): boolean;
}

/** What the signed-in user's part needs of the loader. Posting says that WebAssembly is not to be used. */
export type Page = [server: string, site: string, obstacle: () => string, identify: () => Identity, say: (text: string) => void, posting: () => unknown];

/** The calls that the loader passes on to the signed-in user's part. */
export interface Account extends Pick<Client, "checkIn" | "undoCheckIn" | "calendar"> {
  signIn(token: NonNullable<Options["token"]>, options?: Pick<Options, "onCheckIn">): void;
  signOut(): void;
  /** Follows a change of consent or an opt-out. */
  review(): void;
}
