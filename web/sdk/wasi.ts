const badDescriptor = 8;
const notImplemented = 52;
const monotonicClock = 1;
const maxRandomBytes = 65536;

/**
 * The system calls that Go's runtime makes. The module has no files, arguments or environment,
 * and prints only when it crashes.
 */
export function wasiImports(memory: () => ArrayBuffer, print: (text: string) => void): WebAssembly.ModuleImports {
  const view = (): DataView => new DataView(memory());

  function noStrings(countAt: number, sizeAt: number): number {
    view().setUint32(countAt >>> 0, 0, true);
    view().setUint32(sizeAt >>> 0, 0, true);
    return 0;
  }

  const calls: Record<string, (...args: never[]) => number> = {
    args_get: () => 0,
    args_sizes_get: noStrings,
    environ_get: () => 0,
    environ_sizes_get: noStrings,
    sched_yield: () => 0,
    poll_oneoff(_subscriptions: number, _events: number, _count: number, eventCountAt: number) {
      view().setUint32(eventCountAt >>> 0, 0, true);
      return 0;
    },
    clock_time_get(clock: number, _precision: bigint, timeAt: number) {
      // Go refuses a monotonic clock that reads zero, as a coarsened one can.
      const millis = clock === monotonicClock ? performance.now() + 1 : Date.now();
      view().setBigUint64(timeAt >>> 0, BigInt(Math.round(millis * 1e6)), true);
      return 0;
    },
    random_get(at: number, size: number) {
      crypto.getRandomValues(new Uint8Array(memory(), at >>> 0, Math.min(size, maxRandomBytes)));
      return 0;
    },
    fd_write(_descriptor: number, vectors: number, count: number, writtenAt: number) {
      let written = 0;
      for (let at = vectors >>> 0; count-- > 0; at += 8) {
        const size = view().getUint32(at + 4, true);
        print(new TextDecoder().decode(new Uint8Array(memory(), view().getUint32(at, true), size)));
        written += size;
      }
      view().setUint32(writtenAt >>> 0, written, true);
      return 0;
    },
    proc_exit(status: number) {
      throw new Error(`exit status ${status}`);
    },
  };
  // Another Go version may import calls that it never makes here.
  return new Proxy(calls, {
    get: (known, name: string) => known[name] ?? ((): number => (name.startsWith("fd_") ? badDescriptor : notImplemented)),
  });
}
