// What the loader and the SDK pass each other. Tuples keep property names out of the loader's 3 kB.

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
