import { groupBy } from "../common/collections.js";
import { compareText } from "../common/text.js";
import { DAY, formatInstant, HOUR, type Millis, QUARTER_HOUR, toSeconds } from "../common/time.js";
import { type Feed, seriesKey } from "../mapping/types.js";
import { GEOMETRY, slotAt } from "../store/entries.js";
import type { StoredRecipe } from "../store/recipes.js";
import type { Store } from "../store/store.js";

/** The metrics that have to be read from the store. */
export interface StoreMetrics {
  mapped: number;
  silent: number;
  stale: number;
  unmapped: number;
  storeBytes: number;
  walBytes: number;
}

export interface SilentSeries {
  malo: string;
  obis: string;
  /** Null if nothing has ever come. */
  last_value: string | null;
}

export interface IrregularSeries {
  malo: string;
  obis: string;
  spacing: string;
}

const BLOCKS_LOOKED_AT = 3;

/** The series that are in service and whose newest value is older than `expect_within_hours`. */
export function silentSeries(feeds: Feed[], recipes: StoredRecipe[], now: Millis): SilentSeries[] {
  const bySeries = groupBy(recipes, seriesKey);
  const silent = new Map<string, SilentSeries>();
  for (const { mappings } of feeds) {
    for (const mapping of mappings) {
      const deadline = toSeconds(now) - mapping.expectWithinHours * HOUR;
      if (mapping.valid.from > deadline || Math.min(mapping.valid.to, mapping.received.to) <= toSeconds(now)) continue;
      const last = Math.max(...(bySeries.get(seriesKey(mapping)) ?? []).map(({ use }) => use.lastTime));
      if (last + GEOMETRY[mapping.kind].step >= deadline) continue;
      silent.set(seriesKey(mapping), {
        malo: mapping.malo,
        obis: mapping.obis,
        last_value: Number.isFinite(last) ? formatInstant(last) : null,
      });
    }
  }
  return [...silent].sort(([a], [b]) => compareText(a, b)).map(([, series]) => series);
}

/** The Messwert series whose newest values are spaced like something other than quarter hours. */
export function irregularSeries(store: Store, recipes: StoredRecipe[]): IrregularSeries[] {
  const irregular: IrregularSeries[] = [];
  for (const [series, used] of groupBy(recipes, (recipe) => recipe.series)) {
    const { malo, obis, kind } = used[0] as StoredRecipe;
    const spacing = kind === "messwert" ? (finerSpacing(used) ?? coarserSpacing(store, series)) : undefined;
    if (spacing) irregular.push({ malo, obis, spacing });
  }
  return irregular.sort((a, b) => compareText(a.malo, b.malo));
}

/** Of 5-minute values every third lies on the raster and is stored, as if it were a whole quarter hour's energy. */
function finerSpacing(used: StoredRecipe[]): string | undefined {
  const lastTime = Math.max(...used.map(({ use }) => use.lastTime));
  const minutes = used.reduce(
    (bits, { use }) => (use.offRasterTime > lastTime - DAY ? bits | use.offRasterMinutes : bits),
    1,
  );
  const step = [1, 3, 5].find((every) =>
    Array.from({ length: 15 / every }).every((_, i) => minutes & (1 << (i * every))),
  );
  return step === undefined ? undefined : step === 1 ? "every 1 or 2 minutes" : `every ${step} minutes`;
}

function coarserSpacing(store: Store, series: number): string | undefined {
  const slots: number[] = [];
  for (const block of store.blocks.latestSlots(series, BLOCKS_LOOKED_AT).reverse()) {
    if (block.slots === null && block.count > 1) return undefined;
    for (let i = 0; i < block.count; i++) slots.push(block.start / QUARTER_HOUR + slotAt(block, i));
  }
  const distances = slots.slice(1).map((slot, i) => slot - (slots[i] as number));
  // A local day has 92, 96 or 100 quarter hours.
  if (distances.length >= 2 && distances.every((distance) => distance >= 92 && distance % 4 === 0)) return "daily";
  if (distances.length < 3) return undefined;
  if (distances.every((distance) => distance % 4 === 0)) return "hourly";
  return distances.length >= 6 && distances.every((distance) => distance % 2 === 0) ? "every 30 minutes" : undefined;
}
