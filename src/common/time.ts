// The page loads this file too, so it must import nothing.

/** Whole seconds since 1970, UTC. */
export type Seconds = number;
/** Milliseconds since 1970, UTC. */
export type Millis = number;

export const QUARTER_HOUR = 900;
export const HOUR = 3600;
export const DAY = 86_400;

/** `[from, to)`; an open end is infinite. */
export interface Span {
  from: Seconds;
  to: Seconds;
}

export const ALL_TIME: Span = { from: Number.NEGATIVE_INFINITY, to: Number.POSITIVE_INFINITY };

/** Its end is at or before its start if the two share nothing. */
export function sharedSpan(a: Span, b: Span): Span {
  return { from: Math.max(a.from, b.from), to: Math.min(a.to, b.to) };
}

/** Adds to spans that are in order, lengthening the last if the new one touches it. */
export function appendSpan(spans: Span[], from: Seconds, to: Seconds): void {
  const last = spans.at(-1);
  if (last && last.to >= from) last.to = Math.max(last.to, to);
  else spans.push({ from, to });
}

/** In order, and with those that overlap joined. */
export function disjoint(spans: Span[]): Span[] {
  const apart: Span[] = [];
  for (const { from, to } of spans.toSorted((a, b) => a.from - b.from))
    if (from < (apart.at(-1)?.to ?? from)) appendSpan(apart, from, to);
    else apart.push({ from, to });
  return apart;
}

/** Spans that are in order, with those that touch joined. */
export function joined(spans: Span[]): Span[] {
  const ranges: Span[] = [];
  for (const { from, to } of spans) appendSpan(ranges, from, to);
  return ranges;
}

/** What `covers` leave of `spans`. Both are in order, and each part keeps the other fields of its span. */
export function uncovered<Part extends Span>(spans: Part[], covers: Span[]): Part[] {
  const left: Part[] = [];
  let next = 0;
  for (const span of spans) {
    let at = span.from;
    for (let cover = covers[next]; cover && cover.from < span.to; cover = covers[++next]) {
      if (cover.from > at) left.push({ ...span, from: at, to: cover.from });
      at = Math.max(at, cover.to);
      if (cover.to > span.to) break;
    }
    if (at < span.to) left.push({ ...span, from: at });
  }
  return left;
}

/** The parts of some spans that lie within another. */
export function cutTo(spans: Span[], limits: Span): Span[] {
  return spans.map((span) => sharedSpan(span, limits)).filter(({ from, to }) => from < to);
}

export function contains({ from, to }: Span, time: Seconds): boolean {
  return time >= from && time < to;
}

export function widen({ from, to }: Span, by: Seconds): Span {
  return { from: from - by, to: to + by };
}

export function overlap(a: Span, b: Span): boolean {
  return a.from < b.to && b.from < a.to;
}

export function toSeconds(time: Millis): Seconds {
  return Math.floor(time / 1000);
}

export function floorTo(time: Seconds, step: number): Seconds {
  return Math.floor(time / step) * step;
}

export function ceilTo(time: Seconds, step: number): Seconds {
  return Math.ceil(time / step) * step;
}

export function formatInstant(time: Seconds): string {
  return `${new Date(time * 1000).toISOString().slice(0, -5)}Z`;
}

/** `+01:00` */
export function formatOffset(seconds: number): string {
  return (seconds < 0 ? "-" : "+") + formatInstant(Math.abs(seconds)).slice(11, 16);
}

export function formatMillis(time: Millis): string {
  return new Date(time).toISOString();
}

const INSTANT = /^(\d{4})-(\d\d)-(\d\d)[T ](\d\d):(\d\d)(?::(\d\d)(?:[.,]\d+)?)?(?:Z|([+-])(\d\d)(?::?(\d\d))?)$/i;

/** Reads ISO 8601 with an offset and cuts off parts of a second. Unlike `Date.parse`, it refuses 30 February. */
export function parseInstant(text: string): Seconds | undefined {
  const match = INSTANT.exec(text);
  if (!match) return undefined;
  const part = (index: number): number => Number(match[index] ?? 0);
  const [year, month, day] = [part(1), part(2), part(3)];
  const midnight = Date.UTC(year, month - 1, day);
  if (year < 100 || month < 1 || month > 12 || day < 1 || midnight >= Date.UTC(year, month, 1)) return undefined;
  if (part(4) > 23 || part(5) > 59 || part(6) > 59 || part(8) > 23 || part(9) > 59) return undefined;
  const offset = (match[7] === "-" ? -1 : 1) * (part(8) * HOUR + part(9) * 60);
  return midnight / 1000 + part(4) * HOUR + part(5) * 60 + part(6) - offset;
}
