// Who may read the keys under a public prefix, and whose they are.

import type { VNode } from "preact";
import { useState } from "preact/hooks";

import type { Prefix } from "../../api/responses.ts";
import { Form, type FormValues } from "../../ui/forms.tsx";

type Rights = Pick<Prefix, "readable" | "owner">;

export function rightsOf(values: FormValues): Rights {
  return { readable: values.text("readable") ? true : undefined, owner: values.text("owner") ? "user" : undefined };
}

export function describeRights({ readable, owner }: Rights): string {
  if (owner) return "Only its own user may write and read a key";
  return `Anyone may write a key, and read ${readable ? "its whole value" : "only its count"}`;
}

export function RightsFields({ readable, owner }: Rights): VNode {
  return (
    <>
      <label class="check">
        <input type="checkbox" name="readable" defaultChecked={readable ?? false} />
        <span>Readable <small>Pages may follow a key and claim its bits. Unless keys belong to users, anyone can then see which bits are set and test what a HyperLogLog has counted, in existing keys too.</small></span>
      </label>
      <label class="check">
        <input type="checkbox" name="owner" defaultChecked={owner === "user"} />
        <span>Each key belongs to a user <small>A key is the prefix and a user's id. Only that user, signed in, and your backends may write and read it. Turning this off opens every user's key to anyone.</small></span>
      </label>
    </>
  );
}

interface RightsFormProps {
  prefix: Prefix;
  edit: (change: (prefixes: Prefix[]) => Prefix[]) => Promise<void>;
}

/** The two settings decide together what is public, so a change to either elsewhere is a conflict. */
export function RightsForm({ prefix, edit }: RightsFormProps): VNode {
  const [shown, show] = useState(prefix);
  async function save(values: FormValues): Promise<string> {
    const rights = rightsOf(values);
    await edit((prefixes) => {
      const current = prefixes.find((other) => other.prefix === shown.prefix);
      if (!current) throw new Error("Not saved: this prefix was meanwhile removed elsewhere.");
      if (current.readable !== shown.readable || current.owner !== shown.owner) {
        show(current);
        throw new Error(`Not saved: this prefix was meanwhile changed elsewhere. ${describeRights(current)}. Check the boxes and save again.`);
      }
      return prefixes.map((other) => (other === current ? { ...current, ...rights } : other));
    });
    show({ ...shown, ...rights });
    return "Saved";
  }
  return <Form button="Save" submit={save}><RightsFields {...shown} /></Form>;
}
