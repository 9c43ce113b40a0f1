// The names of a site's built-in keys, as `core/wire` spells them.

/** Starts every key that the server keeps for a site. */
export function sitePrefix(site: string): string {
  return `hc:${site}:`;
}

/** Starts the keys of a site's figures, whose names follow. */
export function figurePrefix(site: string): string {
  return `${sitePrefix(site)}figure:`;
}
