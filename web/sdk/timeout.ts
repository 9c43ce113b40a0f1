/** Waits for work, but no longer than millis, and leaves no timer behind. */
export function waitAtMost(millis: number, work: Promise<void>): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(finish, millis);
    function finish(): void {
      clearTimeout(timer);
      resolve();
    }
    work.then(finish, finish);
  });
}
