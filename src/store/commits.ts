import { memoized } from "../common/collections.js";
import { DAY, type Millis } from "../common/time.js";
import { checked, isSound } from "./checksums.js";
import type { Database } from "./database.js";

/** The newest message that a transaction stored, and when. */
export interface Committed {
  sequence: number;
  at: Millis;
}

/** A row for each commit would double the disk that a trickle of messages takes. */
const RUN_CHARACTERS = 400;
const MOST_RUNS = 1000;
const SELECT = "SELECT * FROM commits";

type Run = [last: number, firstAt: Millis, lastAt: Millis, steps: string];

/** When each sequence number became visible. A message's arrival does not tell: it may wait for its commit. */
export class Commits {
  /** A run that grows gets another end, so what is known of one stays true. */
  private readonly runEndingAt = memoized(
    (last: number) => unpack(this.db.tuples<Run>(`${SELECT} WHERE last = ?`, last)),
    MOST_RUNS,
  );

  constructor(private readonly db: Database) {}

  /** It does nothing unless the sequence number is new. */
  add({ sequence, at }: Committed): void {
    if (sequence === 0) return;
    const [run] = this.db.tuples<Run>(`${SELECT} ORDER BY last DESC LIMIT 1`);
    // A damaged run is left as it is, or the update would give it a good checksum.
    const [last, , lastAt, steps] = run && isSound(run) ? run : [0, 0, Number.NaN, ""];
    if (sequence <= last) return;
    // A clock that is set starts a new run, so that the times of each run rise.
    if (steps.length < RUN_CHARACTERS && at >= lastAt && at - lastAt < DAY * 1000) {
      const sql = "UPDATE commits SET last = ?, last_at = ?, steps = ? WHERE last = ?";
      this.db.run(sql, sequence, at, `${sequence - last},${at - lastAt},${steps}`, last);
    } else this.db.run("INSERT OR IGNORE INTO commits VALUES (?, ?, ?, '')", sequence, at, at);
  }

  /** The newest sequence number that a reader saw at an instant. By the nearest time, as a clock may once have been wrong. */
  sequenceAt(time: Millis): number {
    const sql = `${SELECT} WHERE first_at <= @time ORDER BY min(last_at, @time) DESC, last DESC LIMIT 1`;
    return unpack(this.db.tuples<Run>(sql, { time })).find(({ at }) => at <= time)?.sequence ?? 0;
  }

  /** Forgets the runs that ended before a time, but not the newest. */
  removeBefore(time: Millis): void {
    this.db.run("DELETE FROM commits WHERE last_at < ? AND last < (SELECT max(last) FROM commits)", time);
  }

  /** The commit that stored a sequence number; undefined if there has been none yet. */
  of(sequence: number): Committed | undefined {
    const last = this.db.value<number>("SELECT min(last) FROM commits WHERE last >= ?", sequence) ?? 0;
    return this.runEndingAt(last).findLast((commit) => commit.sequence >= sequence);
  }
}

/** Newest first. */
function unpack([run]: Run[]): Committed[] {
  if (!run) return [];
  let [sequence, , at] = checked("commits", run);
  const commits = [{ sequence, at }];
  const steps = run[3].split(",");
  for (let i = 0; i + 1 < steps.length; i += 2) {
    sequence -= Number(steps[i]);
    at -= Number(steps[i + 1]);
    commits.push({ sequence, at });
  }
  return commits;
}
