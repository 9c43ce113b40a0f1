// The tagged page's own script: a hash router, and a button that sends an event.

const heading = document.getElementById("post")!;
const liked = document.getElementById("liked")!;

function showPost(): void {
  const links = [...document.querySelectorAll<HTMLAnchorElement>("nav a")];
  heading.textContent = links.find((link) => link.hash === location.hash)?.textContent ?? "Home";
  liked.textContent = "";
}

addEventListener("hashchange", showPost);
showPost();

document.getElementById("like")!.addEventListener("click", () => {
  globalThis.headcount?.event?.("like");
  liked.textContent = "See it under Events in the dashboard.";
});
