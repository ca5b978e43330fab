import fc from "fast-check";
import { expect, test } from "vitest";
import { fromCell, toCell } from "../../src/common/csv.js";
import { ARRAY, Json, OBJECT, ROOT, STRING } from "../../src/common/json.js";

const json = new Json();

function rebuild(node) {
  const children = [];
  for (let at = json.first(node); at < json.after(node); at = json.after(at)) children.push(rebuild(at));
  if (json.kind(node) === ARRAY) return children;
  if (json.kind(node) === OBJECT)
    return Object.fromEntries(children.flatMap((key, i) => (i % 2 ? [] : [[key, children[i + 1]]])));
  return json.kind(node) === STRING ? json.text(node) : JSON.parse(json.raw(node));
}

test("accepts, refuses and reads the same as JSON.parse", () => {
  const splinter = fc.constantFrom(...'{}[],:"\\ -+.eE019tn\n\u0001u', "");
  const documents = fc
    .tuple(fc.json({ maxDepth: 3, stringUnit: "binary" }), fc.nat(), fc.nat(2), splinter)
    .map(([text, at, removed, added]) =>
      (text.slice(0, at % (text.length + 1)) + added + text.slice((at % (text.length + 1)) + removed)).toWellFormed(),
    );
  fc.assert(
    fc.property(documents, (text) => {
      let expected;
      try {
        expected = JSON.parse(text);
      } catch {
        return json.parse(text) !== undefined;
      }
      expect(json.parse(text)).toBeUndefined();
      expect(JSON.stringify(rebuild(ROOT))).toBe(JSON.stringify(expected));
    }),
    { seed: 1, numRuns: 5000 },
  );
});

test("nesting is limited to 32 levels", () => {
  expect(json.parse("[".repeat(32) + "]".repeat(32))).toBeUndefined();
  expect(json.parse("[".repeat(1_000_000))).toMatchObject({ overLimit: true });
});

test("a document is limited to 4 million nodes", () => {
  expect(json.parse(`[${"1,".repeat(3_999_998)}1]`)).toBeUndefined();
  expect(json.parse(`[${"1,".repeat(3_999_999)}[]]`)).toMatchObject({ overLimit: true });
});

test("any text survives a CSV cell, which never starts a formula or holds a control character", () => {
  const text = fc
    .array(fc.constantFrom(..."=+-@' \t\u001b\\u0a;,\"", "\\u0041"), { maxLength: 8 })
    .map((parts) => parts.join(""));
  fc.assert(
    fc.property(text, (original) => {
      const unquoted = toCell(original).replace(/^"(.*)"$/s, (_, inner) => inner.replaceAll('""', '"'));
      expect(unquoted).not.toMatch(/^[=+\-@]|\p{Cc}/u);
      expect(fromCell(unquoted.trim())).toBe(original);
    }),
    { seed: 2, numRuns: 3000 },
  );
});
