// The keyboard's focus, which a browser drops to the top of the page when its element goes away.

/** Moves a lost focus to what is left of the place where it was. It returns a function that stops that. */
export function keepFocusWithin(root: HTMLElement): () => void {
  let path: HTMLElement[] = [];
  const remember = (event: Event): void => void (path = event.composedPath().filter((node) => node instanceof HTMLElement));
  const removals = new MutationObserver(() => {
    if (path[0]?.isConnected !== false || document.activeElement !== document.body) return;
    const place = path.find((element) => element.getClientRects().length > 0);
    if (!place) return;
    if (place.tabIndex < 0) place.tabIndex = -1;
    place.focus({ preventScroll: true });
  });
  root.addEventListener("focusin", remember);
  removals.observe(root, { childList: true, subtree: true });
  return () => {
    root.removeEventListener("focusin", remember);
    removals.disconnect();
  };
}
