import { groupBy } from "../common/collections.js";
import { Failure, MEND, UsageError } from "../common/errors.js";
import { count, listSome } from "../common/text.js";
import { allMappings, type SeriesName } from "../mapping/types.js";
import { mappingsByMalo } from "../replay/edits.js";
import { behindJournal, findStale } from "../replay/stale.js";
import { type Context, isCatchingUp } from "./context.js";
import { matcher, type Selection } from "./selection.js";

/** The API answers it with 409. */
export class StaleError extends Failure {}

export function staleMessage({ store, config }: Context, malos: string[]): string {
  const behind = [...behindJournal(store, config.feeds, malos)];
  if (behind.length > 0)
    return `the store is damaged in ${store.meta.get("damage")?.cause}, so the rows of ${listSome(behind, 20)} are behind the journal; ${MEND}`;
  const remedy = isCatchingUp(store)
    ? "the daemon is bringing in the edit, so try again shortly; if that does not end it, run messwertd replay"
    : "messwertd replay shows the difference, and with --apply removes it (if it only adds rows, a reload does too); or put the old config back";
  return `${count(malos.length, "MaLo is", "MaLos are")} stale, as the config gives other rows than are stored: ${listSome(malos, 20)}; ${remedy}`;
}

/** Whatever shows a number for a MaLo calls this first. */
export function refuseStale(context: Context, { malos }: Selection): void {
  const stale = findStale(context.store, context.config.feeds, malos);
  if (stale.length > 0)
    throw new StaleError(`${staleMessage(context, stale)}. Other MaLos can still be asked for by name.`);
}

/** An empty answer to a typo would pass for "nothing there". */
export function refuseUnknown({ store, config }: Context, { malos }: Selection): void {
  if (!malos) return;
  const configured = mappingsByMalo(config.feeds, malos);
  const isStored = (malo: string): boolean =>
    store.mappings.versionOf(malo) > 0 || store.series.list([malo]).length > 0;
  const unknown = malos.filter((malo) => !configured.has(malo) && !isStored(malo));
  if (unknown.length > 0) throw new UsageError(`malo: neither the config nor the store has ${listSome(unknown, 20)}`);
}

/** One sentence for each filter that names no series, since an empty answer would pass for "nothing there". */
export function unmatchedFilters({ store, config }: Context, selection: Selection): string[] {
  const { malos, obis, kind } = selection;
  if (!malos && !obis) return [];
  const known: SeriesName[] = [...allMappings(config.feeds), ...store.series.list(malos)];
  const matches = matcher(selection);
  const describe = (series: SeriesName[]): string =>
    listSome([...new Set(series.map((one) => `${one.obis} (${one.kind})`))], 10);
  const wanted = [obis, kind ?? "series"].filter(Boolean).join(" as a ");
  if (!malos) return known.some(matches) ? [] : [`no MaLo has ${wanted}; there are ${describe(known)}`];
  const byMalo = groupBy(known, ({ malo }) => malo);
  return malos.flatMap((malo) => {
    const series = byMalo.get(malo);
    if (!series) return `${malo} has no series in the config or in the store`;
    return series.some(matches) ? [] : `${malo} has no ${wanted}, only ${describe(series)}`;
  });
}
