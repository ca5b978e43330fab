import { groupBy } from "../common/collections.js";
import { count, listSome } from "../common/text.js";
import type { SeriesName } from "../mapping/types.js";
import { type Context, matcher, type Selection } from "./selection.js";

export function staleMessage(malos: string[]): string {
  const remedy = "see what would change with messwertd replay, then run it with --apply, or put the old mapping back";
  return `${count(malos.length, "MaLo is", "MaLos are")} stale, holding rows from a mapping that has since changed: ${listSome(malos, 20)}; ${remedy}`;
}

export function behindMessage(malos: string[]): string {
  return `values of ${listSome(malos, 20)} came before their mapping did, and are only in the journal; messwertd replay --apply brings them in`;
}

/** One sentence for each filter that names no series, since an empty answer would pass for "nothing there". */
export function unmatchedFilters({ store, config }: Context, selection: Selection): string[] {
  const { malos, obis, kind } = selection;
  if (!malos && !obis) return [];
  const known: SeriesName[] = [...config.feeds.flatMap(({ mappings }) => mappings), ...store.series.list(malos)];
  const matches = matcher(selection);
  const describe = (series: SeriesName[]): string =>
    listSome([...new Set(series.map((one) => `${one.obis} (${one.kind})`))], 10);
  const wanted = [obis, kind ?? "series"].filter(Boolean).join(" as a ");
  if (!malos) return known.some(matches) ? [] : [`no MaLo has ${wanted}; there are ${describe(known)}`];
  const byMalo = groupBy(known, ({ malo }) => malo);
  return malos.flatMap((malo) => {
    const series = byMalo.get(malo);
    if (!series) return `${malo} is neither in the config nor in the store`;
    return series.some(matches) ? [] : `${malo} has no ${wanted}, only ${describe(series)}`;
  });
}
