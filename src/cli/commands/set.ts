import { isCanonicalValue } from "../../canonical/fields.js";
import { Failure, UsageError } from "../../common/errors.js";
import { toSeconds } from "../../common/time.js";
import * as read from "../../config/readers.js";
import { setValue } from "../../enter/repair.js";
import { type Target, targetAt } from "../../enter/targets.js";
import { MAX_AHEAD } from "../../mapping/stamps.js";
import { readFlag } from "../flags.js";
import { print } from "../print.js";
import { openRepairing, parseAt, type RepairOptions } from "../repairing.js";

export async function run(options: RepairOptions & { at: string; value: string; status?: string }): Promise<void> {
  // A value is typed as `export` shows it, so a point is always a decimal point.
  const value = readFlag("value", options.value.replace(/^-?\d+\.\d{3}$/, "$&0"), read.decimal) as string;
  if (!isCanonicalValue(value)) throw new UsageError(`value: ${value} has more than 12 integer digits or 6 decimals`);
  const status = readFlag("status", options.status, read.status) ?? "ersatzwert";
  const { context, targets, repairOf } = await openRepairing(options);
  const { store, calendar, now } = context;
  const time = parseAt(context, options.at, (targets[0] as Target).kind);
  const [target, at] = [targetAt(targets, time), calendar.format(time)];
  if (time > toSeconds(now) + MAX_AHEAD) throw new UsageError(`at: ${at} lies in the future`);
  if (!target)
    throw new Failure(
      `no mapping of ${targets[0]?.malo} is valid at ${at}; correct the time, or valid_from and valid_to`,
    );
  const before = setValue(store, repairOf(target), time, value, status);
  store.close();
  await print(
    `${target.malo} ${target.obis} at ${at} is now ${value} kWh; it was ${before ? before.value : "missing"}.`,
  );
}
