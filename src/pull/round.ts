import { Failure } from "../common/errors.js";
import { MustWait, Refused } from "./client.js";
import type { Puller } from "./puller.js";

export interface Round {
  /** Of single meters, and last that which ended the round, if one did. */
  problems: string[];
  done: number;
  /** What ended the round early. */
  failure?: Failure;
}

/**
 * Works on some meters, and notes how it went for `status`. An error that is no `Failure` leaves the state unsaved, as a
 * cursor in it may belong to a commit that failed.
 */
export async function forEachMeter(
  puller: Puller,
  devices: string[],
  work: (device: string) => Promise<void>,
): Promise<Round> {
  const round: Round = { problems: [], done: 0 };
  for (const device of devices) {
    const meter = puller.stateOf(device);
    try {
      await work(device);
      meter.problem = undefined;
      round.done++;
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      if (!(error instanceof Refused)) {
        round.failure = error;
        break;
      }
      meter.problem = `${device}: ${error.message}`;
      round.problems.push(meter.problem);
    }
  }
  const { failure } = round;
  if (failure) round.problems.push(failure.message);
  // Waiting for the hourly limit is the usual thing.
  if (!(failure instanceof MustWait)) puller.state.problem = failure?.message;
  else if (round.done > 0) puller.state.problem = undefined;
  puller.save();
  return round;
}

/** Polls some meters, first those that have waited longest, so that each gets its turn under any limit. */
export function pollMeters(puller: Puller, devices: string[]): Promise<Round> {
  const triedAt = (device: string): number => puller.stateOf(device).triedAt ?? 0;
  const inTurn = devices
    .filter((device) => puller.isInService(device, Date.now()))
    .sort((a, b) => triedAt(a) - triedAt(b));
  return forEachMeter(puller, inTurn, async (device) => {
    const meter = puller.stateOf(device);
    await puller.poll(device).catch((error) => {
      if (!(error instanceof MustWait)) meter.triedAt = Date.now();
      throw error;
    });
    meter.triedAt = Date.now();
  });
}
