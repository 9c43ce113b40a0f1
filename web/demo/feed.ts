import type { Bitmap, Hll } from "../sdk/index.ts";

const chunkSize = 2000;
const sliceMillis = 12;
/** Typed elements get the ids below this, and generated ones those from it on. */
const typedIds = 2 ** 25;
const encoder = new TextEncoder();

/** The generated elements "visitor-N" for count numbers from first. */
export interface Run {
  first: number;
  count: number;
}

/** Adds each element to the sketch, and its id to a bitmap that gives the exact count. */
export class Feed {
  /** What the elements would take as lines of text. */
  rawBytes = 0;
  /** The highest id that the demo's bitmaps take. Every server allows this much, and sign-in tells if it allows more. */
  maxOffset = 2 ** 26 - 1;

  constructor(
    private readonly sketch: Hll,
    private readonly exact: Bitmap,
  ) {}

  randomRun(count: number): Run {
    return { first: typedIds + Math.floor(Math.random() * (this.maxOffset - typedIds - count)), count };
  }

  addTyped(text: string): void {
    for (const word of text.split(/[\s,]+/).filter(Boolean)) {
      const bytes = encoder.encode(word);
      this.sketch.add(bytes);
      this.exact.set((fnv1a(bytes) >>> 1) % typedIds);
      this.rawBytes += bytes.length + 1;
    }
  }

  /** Works in short slices, so that the page stays responsive. */
  async addRun(run: Run, signal: AbortSignal, onProgress: (fraction: number) => void): Promise<void> {
    let pauseAt = performance.now() + sliceMillis;
    for (let done = 0; done < run.count && !signal.aborted; done += chunkSize) {
      this.addChunk(run.first + done, Math.min(chunkSize, run.count - done));
      if (performance.now() < pauseAt) continue;
      onProgress(done / run.count);
      await nextTask();
      pauseAt = performance.now() + sliceMillis;
    }
  }

  private addChunk(first: number, count: number): void {
    const ids: number[] = [];
    const elements: string[] = [];
    for (let id = first; id < first + count; id++) {
      const generated = `visitor-${id}`;
      ids.push(id);
      elements.push(generated);
      this.rawBytes += generated.length + 1;
    }
    this.sketch.add(...elements);
    this.exact.set(...ids);
  }
}

/** A message, unlike a timer, is not slowed to one a second while the other window is in front. */
function nextTask(): Promise<unknown> {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => {
    port1.addEventListener("message", resolve);
    port1.start();
    port2.postMessage(null);
  }).finally(() => port1.close());
}

function fnv1a(bytes: Uint8Array): number {
  return bytes.reduce((hash, byte) => Math.imul(hash ^ byte, 0x01000193), 0x811c9dc5);
}
