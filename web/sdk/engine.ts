import { HeadcountError, wrapError, type Report } from "./errors.ts";
import { wasiImports } from "./wasi.ts";

/** wasm/abi_wasip1.go has the same number. */
const abiVersion = 3;
const firstInputBytes = 64 * 1024;
const maxInputBytes = 256 * 1024 * 1024;
/** Up to this length, a loop over ASCII is cheaper than a call to the encoder. */
const shortText = 64;

const encoder = new TextEncoder();
const decoder = new TextDecoder();

export type Field = string | Uint8Array;
export type Bytes = Uint8Array<ArrayBuffer>;
type Result = number | string | Bytes;
type Export = (...args: (number | bigint)[]) => number;

/** One instance of the module, and the calling convention that wasm/main.go describes. */
export class Engine {
  /** Called once, when the instance crashes. Every call throws the same error from then on. */
  onCrash: Report = () => {};

  private exports: WebAssembly.Exports | undefined;
  private crash: HeadcountError | undefined;
  private stderr = "";
  private heap = new Uint8Array();
  private inputAt = 0;
  private inputSize = 0;
  private results: Result[] = [];
  private refusal: HeadcountError | undefined;

  /** Awaits yieldToPage between the two slow steps, so that a caller can keep the main thread responsive. */
  static async start(module: WebAssembly.Module, yieldToPage?: () => Promise<void>): Promise<Engine> {
    const engine = new Engine();
    try {
      engine.exports = (await WebAssembly.instantiate(module, engine.imports())).exports;
    } catch (cause) {
      throw wrapError(cause instanceof WebAssembly.LinkError ? "version_mismatch" : "module_unavailable", "cannot start headcount.wasm", cause);
    }
    await yieldToPage?.();
    engine.invoke("_initialize", []);
    if (engine.invoke("handshake", [abiVersion]) !== abiVersion) {
      throw new HeadcountError("version_mismatch", "headcount.mjs and headcount.wasm come from different versions");
    }
    return engine;
  }

  /** False after a crash. */
  get running(): boolean {
    return this.exports !== undefined;
  }

  has(name: string): boolean {
    return this.exports?.[name] !== undefined;
  }

  /** Calls an export and returns its return value. */
  call(name: string, fields: Field[], ...args: (number | bigint)[]): number {
    if (fields.length > 0) this.writeFields(fields);
    return this.invoke(name, args);
  }

  /** Calls an export and returns what it passed to putNumber, putText and putBytes. */
  collect<T extends Result[]>(name: string, fields: Field[], ...args: number[]): T {
    this.call(name, fields, ...args);
    return this.results.splice(0) as T;
  }

  private invoke(name: string, args: (number | bigint)[]): number {
    if (!this.exports) throw this.crash;
    let returned: number;
    try {
      returned = (this.exports[name] as Export)(...args);
    } catch (cause) {
      // After a panic, Go's runtime is in no state to run again.
      this.exports = undefined;
      this.heap = new Uint8Array();
      this.crash = new HeadcountError("crashed", `the WebAssembly module stopped: ${this.stderr || String(cause)}`, { cause });
      this.onCrash(this.crash);
      throw this.crash;
    }
    const { refusal } = this;
    this.refusal = undefined;
    if (refusal) throw refusal;
    return returned;
  }

  /** When the module's memory grows, the old view is detached and its length becomes 0. */
  private memory(): Bytes {
    if (!this.exports) throw this.crash;
    if (this.heap.length === 0) this.heap = new Uint8Array((this.exports.memory as WebAssembly.Memory).buffer);
    return this.heap;
  }

  private writeFields(fields: Field[]): void {
    let bound = 0;
    for (const field of fields) bound += 4 + field.length * (typeof field === "string" ? 3 : 1);
    if (bound > maxInputBytes) throw new HeadcountError("too_large", "one call takes at most 256 MiB, at 3 bytes a character");
    if (bound > this.inputSize) {
      this.inputSize = Math.min(Math.max(bound, 2 * this.inputSize, firstInputBytes), maxInputBytes);
      this.inputAt = this.invoke("reserve", [this.inputSize]) >>> 0;
    }
    const heap = this.memory();
    let at = this.inputAt;
    for (const field of fields) {
      let size = field.length;
      if (typeof field === "string") size = writeText(heap, at + 4, field);
      else heap.set(field, at + 4);
      heap[at] = size;
      heap[at + 1] = size >> 8;
      heap[at + 2] = size >> 16;
      heap[at + 3] = size >> 24;
      at += 4 + size;
    }
  }

  private imports(): WebAssembly.Imports {
    const bytes = (at: number, size: number): Bytes => this.memory().subarray(at >>> 0, (at >>> 0) + size);
    const text = (at: number, size: number): string => (size === 0 ? "" : decoder.decode(bytes(at, size)));
    return {
      wasi_snapshot_preview1: wasiImports(() => this.memory().buffer, (printed) => (this.stderr += printed)),
      headcount: {
        putNumber: (value: number) => this.results.push(value),
        putText: (at: number, size: number) => this.results.push(text(at, size)),
        putBytes: (at: number, size: number) => this.results.push(bytes(at, size).slice()),
        refuse: (codeAt: number, codeSize: number, messageAt: number, messageSize: number) => {
          this.refusal = new HeadcountError(text(codeAt, codeSize), text(messageAt, messageSize));
        },
      },
    };
  }
}

/** Writes text as UTF-8 and returns its size. */
function writeText(heap: Uint8Array, at: number, text: string): number {
  if (text.length <= shortText) {
    let allBits = 0;
    for (let i = 0; i < text.length; i++) {
      const code = text.charCodeAt(i);
      heap[at + i] = code;
      allBits |= code;
    }
    if (allBits < 0x80) return text.length;
  }
  return encoder.encodeInto(text, heap.subarray(at, at + 3 * text.length)).written;
}
