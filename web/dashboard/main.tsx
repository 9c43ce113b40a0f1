// The dashboard's entry: the login, or the frame around the page that the fragment names.

import { render, type VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

import { type ApiError, call, session } from "./api/client.ts";
import { useAction } from "./api/hooks.ts";
import { CurrentPage, sections } from "./pages.tsx";
import { useRoute } from "./routing/route.ts";
import { Login } from "./screens/login/login.tsx";
import { keepFocusWithin } from "./ui/focus.ts";
import { Logo } from "./ui/layout.tsx";
import { Failure, Skeleton } from "./ui/loading.tsx";

function Frame({ signedOut }: { signedOut: () => void }): VNode {
  const route = useRoute();
  const signOut = useAction();
  const main = useRef<HTMLElement>(null);
  const page = route.path.join("/");
  // As after a page load, the keyboard and screen readers start at the new content.
  useEffect(() => {
    main.current?.focus({ preventScroll: true });
    scrollTo(0, 0);
  }, [page]);
  useEffect(() => keepFocusWithin(main.current as HTMLElement), []);
  return (
    <>
      <header class="top">
        <a class="brand" href="#/sites"><Logo />Headcount</a>
        <nav aria-label="Sections">
          {sections.map(({ id, title }) => (
            <a key={id} href={`#/${id}`} aria-current={id === (route.path[0] ?? "sites") ? "page" : undefined}>{title}</a>
          ))}
        </nav>
        <button type="button" class="quiet" onClick={() => signOut.run(() => call("DELETE", "session").then(signedOut))}>Sign out</button>
      </header>
      <main ref={main} tabIndex={-1}>
        {signOut.failure && <p class="notice failed" role="alert">You are still signed in. {signOut.failure}.</p>}
        <CurrentPage route={route} />
      </main>
    </>
  );
}

function App(): VNode {
  const [state, setState] = useState<"unknown" | "in" | "out" | "ended" | ApiError>("unknown");
  function check(): void {
    setState("unknown");
    call("GET", "session").then(
      () => setState("in"),
      (error: ApiError) => setState(error.status === 401 ? "out" : error),
    );
  }
  useEffect(() => {
    session.addEventListener("ended", () => {
      // An open dialog would block the login.
      for (const dialog of document.querySelectorAll("dialog")) dialog.close();
      setState((before) => (before === "in" ? "ended" : before));
    });
    check();
  }, []);
  function signedIn(): void {
    setState("in");
    session.dispatchEvent(new Event("resumed"));
  }
  // When a session ends, the page is only hidden, so that it keeps what was typed.
  if (state === "in" || state === "out" || state === "ended") {
    return (
      <>
        {state !== "out" && <div hidden={state === "ended"}><Frame signedOut={() => setState("out")} /></div>}
        {state !== "in" && <Login ended={state === "ended"} done={signedIn} />}
      </>
    );
  }
  return <main class="login">{state === "unknown" ? <Skeleton /> : <Failure message={state.message} retry={check} />}</main>;
}

render(<App />, document.getElementById("app") as HTMLElement);
