// Forms. Their inputs are uncontrolled, so a failed request loses nothing that was typed.

import { cloneElement, type ComponentChildren, type VNode } from "preact";
import { useId, useRef, useState } from "preact/hooks";

import { useAction } from "../api/hooks.ts";

export interface FormValues {
  text: (name: string) => string;
  /** The words of a field, split at spaces, commas and line ends. */
  list: (name: string) => string[];
  reset: () => void;
}

function valuesOf(form: HTMLFormElement): FormValues {
  const data = new FormData(form);
  const text = (name: string): string => String(data.get(name) ?? "").trim();
  return { text, list: (name) => text(name).split(/[\s,]+/).filter(Boolean), reset: () => form.reset() };
}

interface FormProps {
  button: string;
  /** What it returns is shown beside the button. */
  submit: (values: FormValues) => Promise<string | void>;
  /** A question to confirm first, if submitting these values cannot be undone. */
  confirm?: (values: FormValues) => string | undefined | Promise<string>;
  dangerous?: boolean;
  children?: ComponentChildren;
}

export function Form({ button, submit, confirm, dangerous, children }: FormProps): VNode {
  const action = useAction();
  const dialog = useRef<HTMLDialogElement>(null);
  const questionId = useId();
  const [pending, setPending] = useState<{ values: FormValues; question: string }>();
  function begin(event: Event): void {
    event.preventDefault();
    const values = valuesOf(event.currentTarget as HTMLFormElement);
    void action.run(async () => {
      const question = await confirm?.(values);
      if (!question) return submit(values);
      setPending({ values, question });
      dialog.current?.showModal();
    });
  }
  function proceed(): void {
    dialog.current?.close();
    if (pending) void action.run(() => submit(pending.values));
  }
  return (
    <form onSubmit={begin} onInput={action.clear}>
      {children}
      <div class="actions">
        <button class={dangerous ? "danger" : "primary"} aria-disabled={action.busy}>{button}</button>
        <p class="outcome" role="status">{action.busy ? "Working…" : action.success}</p>
        {action.failure && <p class="outcome failed" role="alert">{action.failure}</p>}
      </div>
      {confirm && (
        <dialog ref={dialog} aria-labelledby={questionId}>
          <h2 id={questionId}>{pending?.question}</h2>
          <p class="note">This cannot be undone.</p>
          <div class="actions">
            <button type="button" onClick={() => dialog.current?.close()}>Cancel</button>
            <button type="button" class="danger" onClick={proceed}>{button}</button>
          </div>
        </dialog>
      )}
    </form>
  );
}

/** Gives its one input a label and a hint. */
export function Field({ label, hint, children }: { label: string; hint?: ComponentChildren; children: VNode }): VNode {
  const id = useId();
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {cloneElement(children, { id, "aria-describedby": hint ? `${id}-hint` : undefined, autocapitalize: "off", spellcheck: false })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}
