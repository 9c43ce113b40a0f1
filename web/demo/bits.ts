import type { Client } from "../sdk/index.ts";
import { formatCount, show } from "./page.ts";

const side = 8;
const moves: Record<string, number> = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -side, ArrowDown: side };

/** Fills grid with a toggle for each of the room's bits. It is one tab stop, and the arrow keys move within it. */
export function buildBitGrid(grid: HTMLElement, client: Client, key: string): void {
  const bitmap = client.bitmap(key);
  const bits = client.follow(key);
  const toggles: HTMLButtonElement[] = Array.from({ length: side * side }, (_, id) => {
    const toggle = document.createElement("button");
    toggle.textContent = String(id);
    toggle.tabIndex = id === 0 ? 0 : -1;
    toggle.addEventListener("click", () => (bits.has(id) ? bitmap.clear(id) : bitmap.set(id)));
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

  function draw(): void {
    const setHere = toggles.filter((toggle, id) => {
      toggle.ariaPressed = String(bits.has(id));
      return toggle.classList.toggle("here", bits.has(id) && bitmap.localGet(id));
    });
    show("local-bits", formatCount(setHere.length));
    show("global-bits", formatCount(bits.count));
  }
  draw();
  bits.subscribe(draw);
}
