/** Runs in a page, and takes away the built-ins that Chrome 63, Firefox 67 or Safari 11.1 lacks. */
export function removeNewBuiltIns() {
  const kept = [
    [Array, "from isArray of"],
    [
      Array.prototype,
      `concat copyWithin entries every fill filter find findIndex forEach includes indexOf join keys lastIndexOf map pop push
      reduce reduceRight reverse shift slice some sort splice unshift`,
    ],
    [
      String.prototype,
      `charAt charCodeAt codePointAt concat endsWith includes indexOf lastIndexOf localeCompare match normalize padEnd padStart
      repeat replace search slice split startsWith substring toLowerCase toUpperCase trim`,
    ],
    [
      Object,
      `assign create defineProperties defineProperty entries freeze getOwnPropertyDescriptor getOwnPropertyDescriptors
      getOwnPropertyNames getOwnPropertySymbols getPrototypeOf is keys setPrototypeOf values`,
    ],
    [Promise, "all race reject resolve"],
    [Set.prototype, "add clear delete entries forEach has keys size values"],
    [Crypto.prototype, "getRandomValues subtle"],
    [TextEncoder.prototype, "encode"],
    [Response.prototype, "arrayBuffer blob clone headers json ok status text url"],
  ];
  for (const [holder, names] of kept) {
    const old = `constructor length name prototype toString valueOf ${names}`.split(/\s+/);
    for (const name of Object.getOwnPropertyNames(holder)) if (!old.includes(name)) Reflect.deleteProperty(holder, name);
  }
  for (const name of "AbortController BigInt BroadcastChannel globalThis queueMicrotask requestIdleCallback structuredClone WeakRef".split(" ")) {
    Reflect.deleteProperty(window, name);
  }
  for (const name of ["connection", "locks"]) Reflect.deleteProperty(Navigator.prototype, name);
}
