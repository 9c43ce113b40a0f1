// Numbers, sizes, origins and times as text, always in English like the rest of the dashboard.

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 2 });
const days = new Intl.NumberFormat("en", { style: "unit", unit: "day", unitDisplay: "long", maximumSignificantDigits: 5 });
const percent = new Intl.NumberFormat("en", { style: "percent", minimumFractionDigits: 1 });
const relative = new Intl.RelativeTimeFormat("en");

export const formatCount = (count: number | bigint): string => whole.format(count);
export const formatCompact = (count: number): string => compact.format(count);
export const formatShare = (share: number): string => percent.format(share);
export const formatDays = (count: number): string => days.format(count);

export function formatSize(bytes: number): string {
  if (bytes < 1000) return `${bytes} B`;
  if (bytes >= 1e9) return `${(bytes / 1e9).toFixed(1)} GB`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** The server's messages start in lower case, or with a quotation, which stays as it is. */
export const asSentence = (message: string): string => message.charAt(0).toUpperCase() + message.slice(1);

export function formatOrigins(origins: string[]): string {
  return origins.map((origin) => (origin === "self" ? "this server" : origin === "*" ? "any origin" : origin)).join(", ");
}

const units: [Intl.RelativeTimeFormatUnit, number][] = [["day", 86_400], ["hour", 3600], ["minute", 60]];

/** Such as "3 minutes ago" or "in 2 days". */
export function formatMoment(moment: string): string {
  const seconds = (Date.parse(moment) - Date.now()) / 1000;
  const unit = units.find(([, length]) => Math.abs(seconds) >= length);
  return unit ? relative.format(Math.round(seconds / unit[1]), unit[0]) : "just now";
}

/** Such as "1 view" or "1,200 views". */
export const formatCounted = (count: number, thing: string): string => `${formatCount(count)} ${thing}${count === 1 ? "" : "s"}`;
