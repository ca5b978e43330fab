import { groupBy } from "../common/collections.js";
import { Failure } from "../common/errors.js";
import { cutTo, formatInstant, type Span } from "../common/time.js";
import { allMappings, seriesKey } from "../mapping/types.js";
import type { Series } from "../store/series.js";
import type { Context } from "./context.js";
import { storedRuns } from "./coverage.js";
import { type Selection, storedSeries } from "./selection.js";

/** Imports can leave a MaLo with two exported codes for one time. Without a mapping, nothing says which one counts. */
export function refuseTwoCodes(context: Context, selection: Selection): void {
  const { span } = selection;
  const groupsOf = (all: Series[]): Series[][] =>
    [...groupBy(all, ({ malo, kind }) => `${malo} ${kind}`).values()].filter(({ length }) => length > 1);
  const doubtful = groupsOf(storedSeries(context, selection)).flat();
  if (doubtful.length === 0) return;
  const mapped = new Set(allMappings(context.config.feeds).map(seriesKey));
  const exported = doubtful.filter(
    (one) => !mapped.has(seriesKey(one)) && context.store.blocks.hasExportedRows(one, span),
  );
  for (const unmapped of groupsOf(exported)) {
    const runs = unmapped.flatMap((one) => cutTo(covered(context, one, span), span)).sort((a, b) => a.from - b.from);
    const twice = runs.find(({ from }, i) => from < (runs[i - 1]?.to ?? from));
    if (twice)
      throw new Failure(
        `${unmapped[0]?.malo} has two exported values at ${formatInstant(twice.from)}, under ${unmapped.map(({ obis }) => obis).join(" and ")}; map one of the codes, undo one import, or give --obis`,
      );
  }
}

/** A register's readings also tell the energy in between. */
function covered(context: Context, series: Series, span: Span): Span[] {
  const runs = storedRuns(context, series, span);
  const [first, last] = [runs[0], runs.at(-1)];
  return series.kind === "zaehlerstand" && first && last ? [{ from: first.from, to: last.to }] : runs;
}
