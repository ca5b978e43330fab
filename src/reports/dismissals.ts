import { UsageError } from "../common/errors.js";
import { quote } from "../common/text.js";
import { disjoint, type Millis, type Span, uncovered } from "../common/time.js";
import type { Meta } from "../store/meta.js";

/** The problems that tell of something past. The others end only with their cause. */
const DISMISSIBLE = [
  "session_lost",
  "restored",
  "rebuilt",
  "listener_dropped",
  "qos_0",
  "gaps",
  "reset",
  "rejects",
  "unmapped",
] as const;
type Dismissible = (typeof DISMISSIBLE)[number];

/**
 * What a person has dealt with. A notice is made of spans, of time or of sequence numbers, for each thing that it is
 * about. Dismissing it keeps those, so that whatever lies outside them brings it back.
 */
export class Dismissals {
  private readonly dismissed: Map<string, Map<string, Span[]>>;
  private readonly seen = new Map<string, Map<string, Span[]>>(DISMISSIBLE.map((code) => [code, new Map()]));
  /** The codes of which something is left. */
  readonly open = new Set<string>();

  constructor(meta: Meta) {
    this.dismissed = new Map(
      Object.entries(meta.get("dismissed") ?? {}).map(([code, { subjects }]) => [code, new Map(subjects)]),
    );
  }

  /** The parts of these ordered spans that have not been dismissed. */
  left(code: Dismissible, subject: string, spans: Span[]): Span[] {
    if (spans.length === 0) return spans;
    const seen = this.seen.get(code);
    seen?.set(subject, disjoint([...(seen.get(subject) ?? []), ...spans]));
    const left = uncovered(spans, this.dismissed.get(code)?.get(subject) ?? []);
    if (left.length > 0) this.open.add(code);
    return left;
  }

  /** Whether something that happened at this time or sequence number is still news. */
  isNews(code: Dismissible, subject: string, at: number): boolean {
    return this.left(code, subject, [{ from: at, to: at + 1 }]).length > 0;
  }

  /** Dismisses all that `left` has been asked about under these codes. */
  dismiss(meta: Meta, codes: string[], at: Millis): void {
    for (const code of codes) {
      if (this.open.has(code)) continue;
      const others = this.open.size > 0 ? `only ${[...this.open].join(", ")}` : "nothing";
      throw new UsageError(
        `there is no notice ${quote(code)} to dismiss; ${others} can be dismissed now, and other problems end with their cause`,
      );
    }
    const added = codes.map((code) => [code, { at, subjects: [...(this.seen.get(code) ?? [])] }]);
    meta.set("dismissed", { ...meta.get("dismissed"), ...Object.fromEntries(added) });
  }
}
