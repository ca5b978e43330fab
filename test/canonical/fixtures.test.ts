import { readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import * as contract from "../../src/canonical/index.js";
import { externalFixtures } from "../support/fixtures.js";

const { present, folder, read } = externalFixtures("mdq-models");
const KINDS = {
  messwert: [contract.parseMesswert, contract.serializeMesswert],
  zaehlerstand: [contract.parseZaehlerstand, contract.serializeZaehlerstand],
};

/** The field and the rule that a fixture's name stands for; the first match counts. */
const REASONS = [
  [/^duplicate_key/, "value", "duplicate_key"],
  [/^unknown_key/, "extra", "unknown_key"],
  [/^missing_([a-z]+)/, undefined, "missing_key"],
  [/_with_(herkunft|value)/, undefined, "null_iff_fehlend"],
  [/^([a-z]+)_(json_)?(null|number|boolean)$/, undefined, "type"],
  [/^(status|herkunft|profiltyp|richtung|resolution)_/, undefined, "enum"],
  [/^(malo)_wrong_check_digit/, undefined, "check_digit"],
  [/^(timestamp)_off_raster/, undefined, "raster"],
  [/^(timestamp)_.*(leap|impossible|1899)/, undefined, "range"],
  [/^(value)_.*integer_digits/, undefined, "range"],
  [/^(malo|timestamp|value)_/, undefined, "format"],
];

describe.skipIf(!present)("the mdq-models fixtures", () => {
  test.each(Object.keys(KINDS))("every valid %s is written byte for byte", (kind) => {
    const [parse, serialize] = KINDS[kind];
    const golden = new Map(
      String(read("serialized.golden"))
        .split("\n")
        .map((line) => line.split("\t")),
    );
    const files = readdirSync(`${folder}/${kind}/valid`);
    expect(files.length).toBeGreaterThan(10);
    for (const file of files)
      expect(serialize(parse(read(`${kind}/valid/${file}`))), file).toBe(golden.get(`${kind}/${file}`));
  });

  test.each(Object.keys(KINDS))("every invalid %s is refused for its own reason", (kind) => {
    const files = readdirSync(`${folder}/${kind}/invalid`);
    expect(files.length).toBeGreaterThan(5);
    for (const file of files) {
      const name = file.replace(".json", "");
      const [pattern, field, rule] = REASONS.find(([candidate]) => candidate.test(name));
      const expected = expect.objectContaining({
        name: "ValidationError",
        field: field ?? pattern.exec(name)[1],
        rule,
      });
      expect(() => KINDS[kind][0](read(`${kind}/invalid/${file}`)), file).toThrow(expected);
    }
  });

  test("MaLo ids and check digits agree", () => {
    const ids = JSON.parse(read("malo_ids.json"));
    expect(ids.valid.filter((id) => !contract.isMalo(id))).toEqual([]);
    expect(ids.invalid.filter(({ id }) => contract.isMalo(id))).toEqual([]);
    for (const { first_ten, check_digit } of ids.check_digits)
      expect(contract.maloCheckDigit(first_ten)).toBe(check_digit);
    for (const { first_ten } of ids.check_digit_invalid_input)
      expect(() => contract.maloCheckDigit(first_ten)).toThrow(contract.ValidationError);
  });

  test("status and herkunft combine as the table says", () => {
    const base = JSON.parse(read("messwert/valid/value_zero.json"));
    for (const { status, herkunft, ok } of JSON.parse(read("herkunft_status.json"))) {
      const parse = () =>
        contract.parseMesswert(JSON.stringify({ ...base, status, herkunft, value: status === "fehlend" ? null : "1" }));
      if (ok) expect(parse()).toMatchObject({ status, herkunft });
      else expect(parse).toThrow(contract.ValidationError);
    }
  });
});
