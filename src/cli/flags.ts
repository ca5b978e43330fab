import { UsageError } from "../common/errors.js";
import { Invalid } from "../config/problems.js";
import type { Reader } from "../config/section.js";
import type { MeterFilters } from "../reports/selection.js";

const MAX_NOTE_LENGTH = 1000;

/** Reads a flag as the config would read a field. */
export function readFlag<T>(name: string, text: string | undefined, reader: Reader<T>): T | undefined {
  try {
    return text === undefined ? undefined : reader(text, "yaml");
  } catch (error) {
    throw error instanceof Invalid ? new UsageError(`${name}: ${error.message}`) : error;
  }
}

/** The meter, if one `--meter` alone says whose the values are. */
export function onlyMeter({ malo, meter }: MeterFilters): string | undefined {
  return !malo && meter?.length === 1 ? meter[0] : undefined;
}

export const note: Reader<string> = (text) => {
  if (text.trim() === "" || text.length > MAX_NOTE_LENGTH)
    throw new Invalid(`must have 1 to ${MAX_NOTE_LENGTH} characters`);
  return text;
};
