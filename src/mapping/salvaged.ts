import { textOf } from "../common/slice.js";
import type { Message } from "../formats/message.js";
import { type Entered, readEntered } from "./entered.js";
import type { Contents, Outcomes } from "./interpreter.js";
import type { MappingTable } from "./mapping-table.js";
import type { Mapping } from "./types.js";

/**
 * What a lost message had given one series, in the form of entered values. A list of these is the payload of a salvaged
 * message, and part of the store's format.
 */
export interface Salvaged extends Entered {
  malo: string;
  /** How the mapping had read a sender's values. They cannot be read again, so under another one they are a gap. */
  readAs?: string;
}

export function readingOf({ device, key, unit, factor, stamped, status }: Mapping): string {
  return JSON.stringify([device, key, unit, factor, stamped, status]);
}

/** The journal's index takes the MaLos for devices. */
export function readSalvaged(
  { payload }: Message,
  sequence: number,
  mappings: MappingTable,
  outcomes: Pick<Outcomes, "entry">,
): Omit<Contents, "path"> {
  const parts: Salvaged[] = JSON.parse(textOf(payload));
  let latestStamp = 0;
  for (const part of parts) {
    const latest = readEntered(part.malo, part, sequence, mappings.of(part.malo), {
      entry: (by, entry, stamp) => {
        if (part.readAs === undefined || part.readAs === readingOf(by.mapping)) outcomes.entry(by, entry, stamp);
      },
    });
    latestStamp = Math.max(latestStamp, latest);
  }
  return { devices: parts.map(({ malo }) => malo), latestStamp };
}
