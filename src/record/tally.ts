import type { RejectTotal } from "../store/rejects.js";

export interface FeedTally {
  added: number;
  changed: number;
  /** Equal to the stored value, or of worse quality. */
  unchanged: number;
  unmapped: number;
}

/** What one commit did, for metrics and the log. */
export interface Tally {
  feeds: Map<string, FeedTally>;
  rejects: RejectTotal[];
}

export function emptyTally(): FeedTally {
  return { added: 0, changed: 0, unchanged: 0, unmapped: 0 };
}

export function addTally(total: FeedTally, more: FeedTally): void {
  for (const outcome of ["added", "changed", "unchanged", "unmapped"] as const) total[outcome] += more[outcome];
}
