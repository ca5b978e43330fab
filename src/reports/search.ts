import { impliedObis } from "../mapping/obis.js";

/** How well something fits a search. The better fit has the lower number. */
export const FIT = { exact: 0, partly: 1, none: 2 } as const;
export type Fit = (typeof FIT)[keyof typeof FIT];

/** People write a metering point number in groups, and a name in any case. */
function squeezed(text: string): string {
  return text.toLowerCase().replace(/\s/g, "");
}

/** Judges the names of a thing, such as its device and key, and its OBIS code. An empty search fits everything. */
export function searcher(text = ""): (names: string[], obis: string | undefined) => Fit {
  const wanted = squeezed(text);
  const code = impliedObis(wanted)?.code;
  const withoutChannel = (of: string): string => of.slice(of.indexOf(":"));
  return (names, obis = "") => {
    if (wanted === "" || obis === code) return FIT.exact;
    const all = [...names, obis].map(squeezed);
    if (all.some((name) => name === wanted || name.split("/").includes(wanted))) return FIT.exact;
    // A short code such as 1.8.0 names no channel.
    const isAlike =
      code !== undefined && (wanted.includes(":") ? obis.startsWith(code) : obis.includes(withoutChannel(code)));
    const isPart = all.some((name) => name.includes(wanted)) || squeezed(names.slice(0, 2).join("")) === wanted;
    return isAlike || isPart ? FIT.partly : FIT.none;
  };
}

/** The items that fit, the best first, and else in their order. */
export function bestFirst<Item>(items: Item[], fitOf: (item: Item) => Fit): Item[] {
  const fits = items.map(fitOf);
  return [FIT.exact, FIT.partly].flatMap((fit) => items.filter((_, index) => fits[index] === fit));
}
