import type { Kind, Richtung } from "../canonical/types.js";
import { getOrAdd, groupBy } from "../common/collections.js";
import { Failure } from "../common/errors.js";
import { listSome, quote } from "../common/text.js";
import { ALL_TIME, contains, overlap, type Seconds, type Span } from "../common/time.js";
import type { EnteredHead } from "../mapping/entered.js";
import { meteringPointIn } from "../mapping/metering-point.js";
import { parseObis } from "../mapping/obis.js";
import { allMappings, type ConfiguredMapping, type Feed, type SeriesName } from "../mapping/types.js";
import type { Store } from "../store/store.js";

/** All that a file or a person says about whose some values are. */
export interface Claim {
  kind: Kind;
  malos?: string[];
  meter?: string;
  /** As a flag or one of our own files gives it. */
  obis?: string;
  /** As a portal's file gives it, which may be spelt otherwise than the mapping's. */
  likelyObis?: string;
  richtung?: Richtung;
  /** Canonical rows name their MaLo, so they are taken outside its mappings' validity too. */
  canonical?: boolean;
}

/** A series that takes the values of a span. */
export interface Target extends SeriesName, Omit<EnteredHead, "timezone"> {
  span: Span;
  richtung: Richtung;
  mapping: ConfiguredMapping | undefined;
  /** As the file names it, where there is no mapping. */
  meter?: string;
}

const DEFAULT_CODES = {
  messwert: { bezug: "1-1:1.9.0", einspeisung: "1-1:2.9.0" },
  zaehlerstand: { bezug: "1-0:1.8.0", einspeisung: "1-0:2.8.0" },
};

export function targetAt(targets: Target[], time: Seconds): Target | undefined {
  for (const target of targets) if (contains(target.span, time)) return target;
  return undefined;
}

/** Finds the series that entered values belong to, by the config, and else by what is stored. */
export class Targets {
  private readonly byMalo: Map<string, ConfiguredMapping[]>;
  private readonly byMeter: Map<string, ConfiguredMapping[]>;
  private readonly unmapped = new Map<string, Target>();

  constructor(
    feeds: Feed[],
    private readonly store: Store | undefined,
  ) {
    const mappings = allMappings(feeds);
    this.byMalo = groupBy(mappings, ({ malo }) => malo);
    this.byMeter = groupBy(mappings, ({ meter }) => meter);
  }

  knowsMalo(malo: string): boolean {
    return this.byMalo.has(malo);
  }

  knowsMeter(meter: string): boolean {
    return this.byMeter.has(meter);
  }

  /** The first whose span holds a time takes its value. @throws {Failure} if the claim is unclear or against the config. */
  find(claim: Claim): Target[] {
    const { kind, obis, malos, meter, canonical = false } = claim;
    const own = this.mappingsOf(claim).filter((mapping) => mapping.kind === kind);
    const chosen = choose(own, claim);
    const targets = chosen.map((mapping): Target => {
      const { malo, exported, richtung, valid } = mapping;
      return { malo, kind, obis: mapping.obis, exported, bound: true, canonical, span: valid, richtung, mapping };
    });
    if (targets[0]) return canonical ? [...targets, { ...targets[0], span: ALL_TIME, bound: false }] : targets;
    const owners = malos ?? [...new Set(this.byMeter.get(meter as string)?.map(({ malo }) => malo))];
    if (owners.length > 1)
      throw new Failure(`the values could be those of ${listSome(owners, 5)}; name one with --malo`);
    if (own.length > 0 && !obis) {
      const has = listSome([...new Set(own.map((one) => `${one.obis} (${one.richtung})`))], 5);
      const says = [claim.likelyObis, claim.richtung].filter(Boolean).join(", ");
      throw new Failure(`the values are ${says}, but ${owners[0]} is mapped as ${has}; name the series with --obis`);
    }
    return [
      this.unmappedTarget(
        owners[0] as string,
        claim,
        own.some(({ exported }) => exported),
      ),
    ];
  }

  private mappingsOf({ malos, meter }: Claim): ConfiguredMapping[] {
    const ofMeter = this.byMeter.get(meter ?? "") ?? [];
    if (!malos) {
      if (ofMeter.length > 0) return ofMeter;
      const cause = meter === undefined ? "no meter is named" : `no mapping has the meter ${quote(meter)}`;
      throw new Failure(`${cause}; say whose the values are with --malo`);
    }
    const all = malos.flatMap((malo) => this.byMalo.get(malo) ?? []);
    const same = all.filter((mapping) => mapping.meter === meter);
    if (same.length > 0) return same;
    if (meter === undefined) return all;
    const numbers = [...new Set(all.flatMap((mapping) => meteringPointIn(mapping.meter) ?? []))];
    if (meteringPointIn(meter) && numbers.length > 0)
      throw new Failure(`the metering point is ${meter}, but the mapping of ${malos} has ${listSome(numbers, 3)}`);
    if (ofMeter[0]) throw new Failure(`the meter ${quote(meter)} is mapped to ${ofMeter[0].malo}, not to ${malos}`);
    return all;
  }

  /** Canonical rows have no code, so all that name none join the MaLo's exported series, and only one is exported. */
  private unmappedTarget(malo: string, claim: Claim, exportsOther: boolean): Target {
    const { kind, canonical = false } = claim;
    const { store } = this;
    const named = claim.obis ?? claim.likelyObis;
    const richtung = claim.richtung ?? parseObis(named ?? "")?.richtung ?? "bezug";
    const stored = store?.series
      .list([malo])
      .find((series) => series.kind === kind && store.blocks.hasExportedRows(series, ALL_TIME));
    const usual = {
      malo,
      kind,
      bound: "to_end" as const,
      canonical,
      span: ALL_TIME,
      richtung,
      mapping: undefined,
      meter: claim.meter,
    };
    const first = getOrAdd(this.unmapped, `${malo} ${kind}`, () => ({
      ...usual,
      obis: stored?.obis ?? named ?? DEFAULT_CODES[kind][richtung],
      exported: true,
    }));
    const code = named ?? first.obis;
    if (!canonical && !claim.obis && (parseObis(first.obis)?.richtung ?? richtung) !== richtung && claim.richtung)
      throw new Failure(`the values are ${richtung}, but ${malo} holds ${first.obis}; name the series with --obis`);
    return { ...usual, obis: code, exported: !exportsOther && code === first.obis };
  }
}

/** The mappings of one MaLo or meter that fit a claim. No two of them may be different series at one time. */
function choose(own: ConfiguredMapping[], { obis, likelyObis, richtung, kind }: Claim): ConfiguredMapping[] {
  if (obis) return own.filter((mapping) => mapping.obis === obis);
  const exact = own.filter(
    (mapping) => likelyObis && [mapping.obis, parseObis(mapping.key)?.code].includes(likelyObis),
  );
  const isCommunityShare = likelyObis !== undefined && !parseObis(likelyObis)?.richtung;
  const fitting = own.filter((mapping) => {
    const direction = kind === "messwert" ? mapping.richtung : parseObis(mapping.obis)?.richtung;
    const hasOtherSuffix = likelyObis?.includes(" ") && mapping.obis.includes(" ");
    return (!richtung || direction === richtung) && !isCommunityShare && !hasOtherSuffix;
  });
  const exported = fitting.filter((mapping) => mapping.exported);
  const chosen = exact.length > 0 ? exact : exported.length > 0 ? exported : fitting;
  for (const one of chosen) {
    const rival = chosen.find(
      (other) => (other.malo !== one.malo || other.obis !== one.obis) && overlap(other.valid, one.valid),
    );
    if (rival)
      throw new Failure(
        `the values could be ${one.obis} of ${one.malo} or ${rival.obis} of ${rival.malo}; say which with --malo or --obis`,
      );
  }
  return chosen;
}
