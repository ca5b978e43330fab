import { hostname } from "node:os";
import { KINDS } from "../canonical/types.js";
import { Failure, messageOf } from "../common/errors.js";
import { count, listSome } from "../common/text.js";
import type { Seconds, Span } from "../common/time.js";
import type { MirrorSettings } from "../config/types.js";
import { NO_VALUE } from "../mapping/entry.js";
import { type SeriesName, seriesKey } from "../mapping/types.js";
import { markMirrored } from "../store/mirror-mark.js";
import { Store } from "../store/store.js";
import { stripOfRow } from "../store/strips.js";
import { Source } from "./source.js";
import { CopyLines, type MirroredSeries } from "./tables.js";
import { Target } from "./target.js";

/** What one pass did. */
export interface Passed {
  written: number;
  /** Set if series were left out, as another store keeps them. */
  conflict: string | undefined;
}

const CHANGES_AT_ONCE = 20_000;
/** A first copy is committed in parts of about this size, so that it goes on where it was stopped. */
const ROWS_PER_COMMIT = 500_000;

/** Keeps the database's tables equal to one store's views. It can be killed at any time. */
export class Mirror {
  private target: Target | undefined;
  /** That of the last pass on this connection. While it stays, only the MaLos with changed rows need a look. */
  private labelsVersion: string | undefined;
  private contested: (SeriesName & { holder: string })[] = [];

  constructor(
    private readonly path: string,
    private readonly settings: MirrorSettings,
  ) {}

  /** `startsOver` copies everything again, and takes this store's series from any other that keeps them. */
  async pass(startsOver = false): Promise<Passed> {
    // Opened anew each time, as a restore puts another file in its place.
    const store = Store.open(this.path, "read");
    try {
      const id = store.meta.get("store_id") as string;
      if (this.target?.storeId !== id) {
        await this.close();
        this.target = new Target(this.settings.url, id);
        await this.target.connect(startsOver);
      }
      const written = await this.catchUp(new Source(store), this.target, startsOver);
      return { written, conflict: this.describeConflict() };
    } catch (error) {
      await this.close();
      // A refused connection to a name with several addresses has a message only for each.
      const cause = error instanceof AggregateError ? error.errors[0] : error;
      throw new Failure(`the mirror in ${this.settings.name} was not brought up to date: ${messageOf(cause)}`);
    } finally {
      store.close();
    }
  }

  async close(): Promise<void> {
    await this.target?.close();
    [this.target, this.labelsVersion] = [undefined, undefined];
  }

  private async catchUp(source: Source, target: Target, startsOver: boolean): Promise<number> {
    const position = startsOver ? undefined : await target.position();
    if (position && !source.has(position.seen))
      throw new Failure(
        "it has values that this store lacks, as the store was restored from a backup; to make it equal to the store again, run messwertd mirror --start-over",
      );
    if (position && !source.remembers(position.sequence))
      throw new Failure("it is too far behind to pass on what has been erased; run messwertd mirror --start-over");
    const [head, labelsVersion] = [source.newestCommit(), source.labelsVersion()];
    const isLabelled = labelsVersion === this.labelsVersion;
    if (isLabelled && position?.sequence === head.sequence && this.contested.length === 0) return 0;
    if (!isLabelled) source.check();
    const changed = source.changedAfter(position?.sequence ?? head.sequence);
    const malos = isLabelled && position ? [...changed.keys(), ...this.contested.map(({ malo }) => malo)] : undefined;
    const wanted = source.series(malos);
    const lines = new CopyLines(source.calendar);
    const savePosition = (): Promise<void> =>
      target.setPosition(`${hostname()}:${this.path}`, { sequence: head.sequence, seen: source.newestCommit() });
    let written = 0;
    const uncopied = await target.transaction(async () => {
      const claims = await target.claims(malos);
      const labels = new Map(position ? claims.map((claim) => [seriesKey(claim), claim.label]) : []);
      const isCopied = (series: MirroredSeries): boolean => labels.get(seriesKey(series)) === series.label;
      const spansOf = ({ malo, kind }: SeriesName): Span[] => changed.get(malo)?.[kind] ?? [];
      written += await writeChanges(source, target, lines, wanted.filter(isCopied), spansOf, position?.sequence ?? 0);
      await target.release(without(claims, wanted));
      await savePosition();
      const others = wanted.filter((series) => !isCopied(series));
      this.contested = await target.claim(others, startsOver);
      return without(others, this.contested);
    });
    for (const part of inParts(source, uncopied))
      await target.transaction(async () => {
        await target.relabel(part);
        for (const kind of KINDS)
          written += await target.copy(
            kind,
            linesOf(
              source,
              lines,
              part.filter((one) => one.kind === kind),
            ),
          );
        await savePosition();
      });
    this.labelsVersion = labelsVersion;
    if (this.contested.length === 0) await markMirrored(this.path, head);
    return written;
  }

  private describeConflict(): string | undefined {
    if (this.contested.length === 0) return undefined;
    const series = listSome(
      this.contested.map(({ malo, obis }) => `${malo} ${obis}`),
      5,
    );
    const holders = listSome([...new Set(this.contested.map(({ holder }) => holder))], 3);
    return `${count(this.contested.length, "series is", "series are")} not mirrored, as another store has claimed the same (${holders}): ${series}. Map each series in one store only; if this store replaces the other, run messwertd mirror --start-over`;
  }
}

/** Returns the number of rows that it has written. */
async function writeChanges(
  source: Source,
  target: Target,
  lines: CopyLines,
  all: MirroredSeries[],
  spansOf: (series: SeriesName) => Span[],
  after: number,
): Promise<number> {
  let written = 0;
  for (const kind of KINDS) {
    let keys: [string, string, Seconds][] = [];
    let text = "";
    const flush = async (): Promise<void> => {
      await target.remove(kind, keys);
      written += await target.copy(kind, [text]);
      [keys, text] = [[], ""];
    };
    for (const series of all.filter((one) => one.kind === kind))
      for (const span of spansOf(series)) {
        const rows = source.changedRows(series, span, after);
        for (const { time } of rows) keys.push([series.malo, series.obis, time]);
        text += lines.of(series, rows.filter(({ value }) => value !== NO_VALUE).map(stripOfRow));
        if (keys.length >= CHANGES_AT_ONCE) await flush();
      }
    if (keys.length > 0) await flush();
  }
  return written;
}

function* linesOf(source: Source, lines: CopyLines, all: MirroredSeries[]): Generator<string> {
  for (const series of all) for (const strips of source.allRows(series)) yield lines.of(series, strips);
}

function* inParts(source: Source, all: MirroredSeries[]): Generator<MirroredSeries[]> {
  for (let first = 0, next = 0; first < all.length; first = next) {
    for (let rows = 0; next < all.length && rows < ROWS_PER_COMMIT; next++)
      rows += source.countRows(all[next] as MirroredSeries);
    yield all.slice(first, next);
  }
}

function without<Named extends SeriesName>(all: Named[], others: SeriesName[]): Named[] {
  const keys = new Set(others.map(seriesKey));
  return all.filter((one) => !keys.has(seriesKey(one)));
}
