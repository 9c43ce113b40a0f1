import type { Bitmap } from "../sdk/index.ts";

const side = 8;
const moves: Record<string, number> = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -side, ArrowDown: side };

/** Fills grid with a toggle for each bit. It is one tab stop, and the arrow keys move within it. */
export function buildBitGrid(grid: HTMLElement, bitmap: Bitmap): void {
  const toggles: HTMLButtonElement[] = Array.from({ length: side * side }, (_, id) => {
    const toggle = document.createElement("button");
    toggle.textContent = String(id);
    toggle.tabIndex = id === 0 ? 0 : -1;
    toggle.ariaPressed = String(bitmap.localGet(id));
    toggle.addEventListener("click", () => {
      if (bitmap.localGet(id)) bitmap.clear(id);
      else bitmap.set(id);
      toggle.ariaPressed = String(bitmap.localGet(id));
    });
    toggle.addEventListener("focus", () => {
      for (const other of toggles) other.tabIndex = other === toggle ? 0 : -1;
    });
    toggle.addEventListener("keydown", (event) => {
      const move = moves[event.key];
      if (move === undefined) return;
      event.preventDefault();
      toggles[id + move]?.focus();
    });
    return toggle;
  });
  grid.append(...toggles);
}
