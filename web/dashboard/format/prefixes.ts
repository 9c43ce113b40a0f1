// Prefixes of keys as people type them.

/** Drops the spaces around a prefix, and a final *, which only repeats what a prefix means. */
export const typedPrefix = (text: string): string => text.trim().replace(/\*+$/, "");

/** Like typedPrefix, for one that is going to be stored. */
export function checkedPrefix(text: string): string {
  const prefix = typedPrefix(text);
  if (prefix.includes("*")) throw new Error(`“${text}” is a pattern. Give only the start that the keys share.`);
  return prefix;
}
