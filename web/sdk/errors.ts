/** Every error of the SDK. Its code is one of the server's or one that the SDK's reference lists. */
export class HeadcountError extends Error {
  override readonly name = "HeadcountError";
  readonly code: string;
  /** The key whose change or count was refused. */
  readonly key: string | undefined;

  constructor(code: string, message: string, details: { key?: string; cause?: unknown } = {}) {
    super(message, "cause" in details ? { cause: details.cause } : {});
    this.code = code;
    this.key = details.key;
  }
}

export type Report = (error: HeadcountError) => void;

/** Wraps any other error in a HeadcountError with a code and a context. A HeadcountError is returned unchanged. */
export function wrapError(code: string, context: string, cause: unknown): HeadcountError {
  if (cause instanceof HeadcountError) return cause;
  return new HeadcountError(code, `${context}: ${cause instanceof Error ? cause.message : String(cause)}`, { cause });
}

export function moduleTooOld(feature: string, key?: string): HeadcountError {
  return new HeadcountError("unsupported", `headcount.wasm comes from a version without ${feature}`, { key });
}

/** Runs one of the application's callbacks, so that its failure does not interrupt the SDK's own work. */
export function runCallback<T>(callback: (value: T) => unknown, value: T, onFailure: (cause: unknown) => void): void {
  try {
    Promise.resolve(callback(value)).catch(onFailure);
  } catch (cause) {
    onFailure(cause);
  }
}
