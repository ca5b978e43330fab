import { PROFILTYPEN, type Profiltyp, RICHTUNGEN, type Richtung, STATUSES, type Status } from "../canonical/types.js";

/**
 * All that a stored value carries besides its number, in seven bits: status (0-1), profiltyp (2-3), richtung (4),
 * exported (5), and whether the status is the sender's own quality (6). The layout and the order of the canonical
 * lists are part of the store's format.
 */
export type ValueFlags = number;

export interface Described {
  status: Status;
  profiltyp: Profiltyp;
  richtung: Richtung;
  exported: boolean;
}

const STATUS_BITS = 3;
const EXPORTED = 32;
const HAS_QUALITY = 64;
/** Best first. */
const STATUS_BY_QUALITY = ["wahr", "ersatzwert", "vorlaeufig"] as const;

export function packFlags({ status, profiltyp, richtung, exported }: Described): ValueFlags {
  const place = (PROFILTYPEN.indexOf(profiltyp) << 2) | (RICHTUNGEN.indexOf(richtung) << 4);
  return STATUSES.indexOf(status) | place | (exported ? EXPORTED : 0);
}

export function unpackFlags(flags: ValueFlags): Described {
  return {
    status: statusOf(flags),
    profiltyp: PROFILTYPEN[(flags >> 2) & 3] as Profiltyp,
    richtung: RICHTUNGEN[(flags >> 4) & 1] as Richtung,
    exported: isExported(flags),
  };
}

export function statusOf(flags: ValueFlags): Status {
  return STATUSES[flags & STATUS_BITS] as Status;
}

export function isExported(flags: ValueFlags): boolean {
  return (flags & EXPORTED) !== 0;
}

export function withStatus(flags: ValueFlags, status: Status): ValueFlags {
  return (flags & ~STATUS_BITS & ~HAS_QUALITY) | STATUSES.indexOf(status);
}

/** Undefined if the quality is not 1, 2 or 3. */
export function withQuality(flags: ValueFlags, quality: number): ValueFlags | undefined {
  const status = STATUS_BY_QUALITY[quality - 1];
  return status && withStatus(flags, status) | HAS_QUALITY;
}

export function isWorseQuality(arriving: ValueFlags, stored: ValueFlags): boolean {
  const rank = (flags: ValueFlags): number => (STATUS_BY_QUALITY as readonly Status[]).indexOf(statusOf(flags));
  return (arriving & stored & HAS_QUALITY) !== 0 && rank(arriving) > rank(stored);
}
