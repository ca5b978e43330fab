import fc from "fast-check";
import { expect, test } from "vitest";
import { packRows } from "../../src/store/packing.js";
import { cutStrips, rowsOfStrips, stripsOf } from "../../src/store/strips.js";

const usually = (usual, ...others) => fc.constantFrom(usual, usual, usual, usual, ...others);
const drafts = fc.array(
  fc.record({ steps: usually(1, 2, 7), flags: usually(32, 33), value: fc.constantFrom("0", "-1.25", "123456.000001") }),
  { maxLength: 30 },
);
const edge = fc.oneof(fc.integer({ min: -900, max: 40_000 }), fc.constantFrom(-Infinity, Infinity));

test("a block's strips, cut to any span, are its rows within that span", () => {
  const property = fc.property(drafts, edge, edge, (all, from, to) => {
    let time = -900;
    const rows = all.map(({ steps, ...row }) => {
      time += steps * 900;
      return { time, ...row };
    });
    const strips = cutStrips(stripsOf(packRows(rows, 0, 900), 900), { from, to });
    const within = rows.filter((row) => row.time >= from && row.time < to);
    expect(rowsOfStrips(strips)).toEqual(within);
    expect(strips.reduce((sum, { count }) => sum + count, 0)).toBe(within.length);
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});
