// The server's messages name the API's fields. Here they get the names that the screens use.

import { asSentence } from "./text.ts";

const labels: Record<string, string> = {
  page_cap: "the page cap",
  keep_days: "the days kept",
  visit_budget: "the views per address",
  query_parameters: "the query parameters",
  user_ids: "the kind of user id",
  ttl_seconds: "the seconds that a key lives",
  public_counts: "public counts",
  prefix: "the prefix",
};

const quotationOrField = /"(?:\\.|[^"\\])*"|^public\[\d+\]\.(\w+)|\b([a-z]+_[a-z]+)\b/g;

export function inPlainWords(message: string): string {
  const plain = message
    .replace(/^(origins|public|timezone)(\[\d+\])?(\.\w+)?: /, "")
    .replace(/^from and into are/, "these are")
    .replace(quotationOrField, (text, ofPrefix?: string, field?: string) => labels[ofPrefix ?? field ?? ""] ?? text);
  return asSentence(plain);
}
