import { expect, test } from "vitest";
import { parseZaehlerstand, serializeMesswert, serializeZaehlerstand } from "../../src/canonical/index.js";
import { execute } from "../support/app.js";
import { ROOT } from "../support/basics.js";

const LINE = '{"malo":"68283561554","timestamp":"2026-03-29T00:47:13Z","value":"15230.25"}';
const ROW = JSON.parse(LINE);
const broken = (rule) => expect.objectContaining({ rule });

test.each([
  ["a BOM", Buffer.from(`\ufeff${LINE}`), "encoding"],
  ["UTF-16", Buffer.from(LINE, "utf16le"), "encoding"],
  ["invalid UTF-8", Buffer.concat([Buffer.from(LINE), Buffer.from([0xff])]), "encoding"],
  ["an array", `[${LINE}]`, "not_an_object"],
  ["text after the row", `${LINE}x`, "json"],
  ["an equal key twice, spelt with an escape", LINE.replace("}", ',"v\\u0061lue":"15230.25"}'), "duplicate_key"],
  ["__proto__", LINE.replace("}", ',"__proto__":{}}'), "unknown_key"],
  ["-0", LINE.replace("15230.25", "-0"), "format"],
  ["seven decimals", LINE.replace("15230.25", "0.0000001"), "range"],
])("reading refuses %s", (_, input, rule) => {
  expect(() => parseZaehlerstand(input)).toThrow(broken(rule));
});

test("code may pass any offset, a Date and trailing zeros", () => {
  expect(serializeZaehlerstand({ value: "15230.2500", timestamp: "2026-03-29T01:47:13+01:00", malo: ROW.malo })).toBe(
    LINE,
  );
  expect(serializeZaehlerstand({ ...ROW, timestamp: new Date(ROW.timestamp) })).toBe(LINE);
  expect(serializeZaehlerstand({ ...ROW, value: "-0.000" })).toContain('"value":"0"');
  expect(serializeZaehlerstand({ ...ROW, value: "100" })).toContain('"value":"100"');
});

test.each([
  [{ value: "1.0000001" }, "range"],
  [{ value: 1.5 }, "type"],
  [{ timestamp: "2026-03-29T00:47:13" }, "format"],
  [{ timestamp: new Date(1_774_745_233_500) }, "format"],
  [{ timestamp: new Date(Number.NaN) }, "format"],
])("writing never rounds or guesses: %o", (change, rule) => {
  expect(() => serializeZaehlerstand({ ...ROW, ...change })).toThrow(broken(rule));
});

test("a Messwert is written in the contract's key order, and wahr needs fremd", () => {
  const row = {
    richtung: "bezug",
    profiltyp: "haushalt",
    herkunft: "fremd",
    status: "wahr",
    value: "1.50",
    resolution: "PT15M",
    timestamp: "2026-03-29T00:45:00Z",
    malo: ROW.malo,
  };
  expect(serializeMesswert(row)).toBe(
    '{"malo":"68283561554","timestamp":"2026-03-29T00:45:00Z","resolution":"PT15M","value":"1.5","status":"wahr","herkunft":"fremd","profiltyp":"haushalt","richtung":"bezug"}',
  );
  expect(() => serializeMesswert({ ...row, herkunft: "mqa" })).toThrow(broken("wahr_needs_fremd"));
});

test("the main export loads neither SQLite nor MQTT", async () => {
  const script = `const { isMalo } = await import("messwertd");
    const { createRequire } = await import("node:module");
    console.log(JSON.stringify([isMalo("68283561554"), Object.keys(createRequire(process.cwd() + "/").cache)]));`;
  const { stdout } = await execute(process.execPath, ["--input-type=module", "-e", script], { cwd: ROOT });
  expect(JSON.parse(stdout)).toEqual([true, []]);
});
