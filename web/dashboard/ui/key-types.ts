import type { KeyType } from "../api/responses.ts";

export const typeNames: Record<KeyType, string> = { hll: "HyperLogLog", bitmap: "Bitmap", counter: "Counter" };
