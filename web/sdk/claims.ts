import type { Engine } from "./engine.ts";
import { HeadcountError, moduleTooOld, runCallback, wrapError, type Report } from "./errors.ts";
import type { Extension } from "./extension.ts";
import type { Claim } from "./options.ts";
import type { ReplicaEvent } from "./replica.ts";
import type { Session } from "./session.ts";

interface PendingClaim {
  won: boolean;
  refusal?: HeadcountError;
  resolve(won: boolean): void;
  reject(error: HeadcountError): void;
}

/** The claims that wait for the server, by the sequence of their batches. */
export class Claims implements Extension {
  private readonly pending = new Map<number, PendingClaim>();

  constructor(
    private readonly engine: Engine,
    private readonly session: Session,
    private readonly onClaim: ((claim: Claim) => unknown) | undefined,
    private readonly report: Report,
  ) {}

  send(key: string, id: number): Promise<boolean> {
    if (!this.engine.has("claim")) throw moduleTooOld("claim");
    return this.session.request(() => {
      const sequence = this.engine.call("claim", [key], Date.now(), id);
      return new Promise((resolve, reject) => this.pending.set(sequence, { won: false, resolve, reject }));
    });
  }

  handle({ kind, writer, sequence, key, count, code, message }: ReplicaEvent): boolean {
    const claim = writer === this.session.writer ? this.pending.get(sequence) : undefined;
    if (!claim && kind === "won" && this.onClaim) {
      runCallback(this.onClaim, { key, id: count }, (cause) => this.report(wrapError("callback_failed", "onClaim threw", cause)));
    }
    if (!claim) return false;
    if (kind === "won" || kind === "first") {
      claim.won = true;
    } else if (kind === "refused") {
      claim.refusal = new HeadcountError(code, `the claim in ${JSON.stringify(key)} was refused: ${message || code}`, { key });
    } else if (kind === "settled") {
      this.pending.delete(sequence);
      if (claim.refusal) claim.reject(claim.refusal);
      else claim.resolve(claim.won);
    }
    return kind === "refused";
  }

  /** Their batches stay queued, so they may still win, which onClaim hears of. */
  rejected(error: HeadcountError): void {
    for (const claim of this.pending.values()) claim.reject(error);
    this.pending.clear();
  }

  stopped(error: HeadcountError): void {
    this.rejected(error);
  }
}
