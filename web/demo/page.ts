export function element<T extends HTMLElement = HTMLElement>(id: string): T {
  return document.getElementById(id) as T;
}

/** Leaves equal text alone, so that a selection survives and a live region stays quiet. */
export function show(id: string, text: string): void {
  const target = element(id);
  if (target.textContent !== text) target.textContent = text;
}

export function showProblem(problem: unknown): void {
  element("problem").hidden = false;
  show("problem", problem instanceof Error ? problem.message : String(problem));
}

export function formatCount(count: number | undefined): string {
  return count === undefined ? "–" : count.toLocaleString("en");
}

export function formatBytes(bytes: number): string {
  const step = Math.min(3, Math.floor(Math.log10(Math.max(bytes, 1)) / 3));
  return `${(bytes / 1000 ** step).toFixed(step === 0 ? 0 : 1)} ${["B", "kB", "MB", "GB"][step]}`;
}

export function formatError(estimate: number | undefined, exact: number | undefined): string {
  if (!estimate || !exact || estimate === exact) return "";
  return `(${estimate > exact ? "+" : "−"}${Math.abs((100 * (estimate - exact)) / exact).toFixed(2)}%)`;
}
