import { type Span, sharedSpan } from "../common/time.js";

/** Readings by two times at once: their row's timestamp, and their message's arrival. */
export interface Area {
  valid: Span;
  received: Span;
}

export function boundsOf({ valid, received }: Area): string {
  return [valid.from, valid.to, received.from, received.to]
    .map((time) => (Number.isFinite(time) ? time : ""))
    .join(",");
}

export function parseBounds(bounds: string): Area {
  const times = bounds.split(",");
  const span = (at: number): Span => ({
    from: Number(times[at] || "-Infinity"),
    to: Number(times[at + 1] || "Infinity"),
  });
  return { valid: span(0), received: span(2) };
}

export function intersect(a: Area, b: Area): Area | undefined {
  const shared = { valid: sharedSpan(a.valid, b.valid), received: sharedSpan(a.received, b.received) };
  return isEmpty(shared) ? undefined : shared;
}

/** What the covers leave of an area. */
export function subtract(area: Area, covers: Area[]): Area[] {
  return covers.reduce((rest: Area[], cover) => rest.flatMap((part) => subtractOne(part, cover)), [area]);
}

function subtractOne({ valid, received }: Area, cover: Area): Area[] {
  const shared = sharedSpan(valid, cover.valid);
  const before = (span: Span, edge: number): Span => ({ from: span.from, to: Math.min(span.to, edge) });
  const after = (span: Span, edge: number): Span => ({ from: Math.max(span.from, edge), to: span.to });
  return [
    { valid: before(valid, cover.valid.from), received },
    { valid: after(valid, cover.valid.to), received },
    { valid: shared, received: before(received, cover.received.from) },
    { valid: shared, received: after(received, cover.received.to) },
  ].filter((rest) => !isEmpty(rest));
}

function isEmpty({ valid, received }: Area): boolean {
  return valid.from >= valid.to || received.from >= received.to;
}
