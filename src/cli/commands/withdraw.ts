import { setTimeout as sleep } from "node:timers/promises";
import { Failure, UsageError } from "../../common/errors.js";
import { count } from "../../common/text.js";
import { PLACES_PER_TRANSACTION, placesIn, withdrawValues } from "../../enter/repair.js";
import { type Target, targetAt } from "../../enter/targets.js";
import { PAUSE_MS } from "../../replay/turns.js";
import { print } from "../print.js";
import { openRepairing, parseAt, type RepairOptions } from "../repairing.js";

export async function run(options: RepairOptions): Promise<void> {
  const { at, from, to } = options;
  if (at === undefined ? from === undefined || to === undefined : from !== undefined || to !== undefined)
    throw new UsageError("give --at for one value, or both --from and --to");
  const { context, selection, targets, repairOf } = await openRepairing(options);
  const { store } = context;
  const time = at === undefined ? undefined : parseAt(context, at, (targets[0] as Target).kind);
  const span = time === undefined ? selection.span : { from: time, to: time + 1 };
  const found = store
    .read(() =>
      targets.map((target) => ({
        target,
        places: placesIn(store, target, span).filter((place) => targetAt(targets, place) === target),
      })),
    )
    .filter(({ places }) => places.length > 0);
  if (found.length === 0) throw new Failure("there is no value at that time; messwertd history shows what is stored");
  for (const { target, places } of found) {
    for (let first = 0; first < places.length; first += PLACES_PER_TRANSACTION) {
      if (first > 0) await sleep(PAUSE_MS);
      withdrawValues(store, repairOf(target), places.slice(first, first + PLACES_PER_TRANSACTION));
    }
    await print(`Withdrew ${count(places.length, "value")} of ${target.malo} ${target.obis}.`);
  }
  store.close();
}
