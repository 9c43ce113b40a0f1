// What the server answers, as docs/http.md and docs/reports.md describe it.

export type KeyType = "hll" | "bitmap" | "counter";

/** A public prefix. Its other limits are sent back as they came. */
export interface Prefix {
  prefix: string;
  type: KeyType;
  max_keys?: number;
  ttl_seconds?: number;
}

export interface Site {
  id: string;
  origins: string[];
  timezone: string;
  public_counts: boolean;
  public: Prefix[];
  query_parameters: string[];
  page_cap: number;
  keep_days: number;
  visit_budget: number;
  generated?: boolean;
}

export interface Figures {
  visitors: number;
  views: number;
}

export interface Period extends Figures {
  start: string;
}

export interface Stats extends Figures {
  online: number;
  from: string;
  to: string;
  /** The standard error of visitors, as a fraction. */
  standard_error: number;
  overcounts: boolean;
  /** The report needs days before kept_from, which are gone. */
  incomplete: boolean;
  kept_from?: string;
  series?: Period[];
}

export interface Online {
  online: number;
  pages: { path: string; online: number }[] | null;
}

export interface Status {
  last_visit: { at: string; path: string } | null;
  last_refusal: { at: string; code: string; message: string } | null;
}

export interface Key {
  key: string;
  key_base64?: string;
  type: KeyType;
  count: number;
  size: number;
  expires_at: string | null;
}
