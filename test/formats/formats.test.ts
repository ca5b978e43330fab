import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { serializeMesswert } from "../../src/canonical/index.js";
import { Json } from "../../src/common/json.js";
import { FORMATS } from "../../src/formats/index.js";
import { TopicPattern } from "../../src/formats/topic-pattern.js";
import { withoutPersonalData } from "../../src/formats/webhook-privacy.js";
import { unmapped } from "../../src/reports/unmapped.js";
import { iso, malo, slot, T0 } from "../support/basics.js";
import { AS_SENT, delivery, enerchartFeed, record, telemetry, topicOf, value, webhookFeed } from "../support/feeds.js";
import { OfflineApp } from "../support/offline-app.js";

const mappings = [{ device: "d", key: "e", obis: "1-1:1.9.0", malo: malo(0) }];
const thingsboard = (topic = "tb/{device}/#", extra = {}) => ({
  name: "tb",
  format: "thingsboard",
  topic,
  unit: "kWh",
  ...AS_SENT,
  mappings,
  ...extra,
});
const gateway = { name: "gw", format: "thingsboard-gateway", topic: "v1/gateway/#", unit: "kWh", ...AS_SENT, mappings };
const codes = (app) => app.rejects().map(({ code }) => code);
const unmappedOf = (app) => app.report((context) => unmapped(context, {}));

describe("a ThingsBoard payload", () => {
  test.each([
    ["quoted milliseconds", `{"ts":"${T0}000","values":{"e":1.5}}`],
    ["seconds with a fraction", `{"ts":${T0}.9999999999999999,"values":{"e":1.5}}`],
    ["microseconds", `{"ts":${T0}999999,"values":{"e":1.5}}`],
    ["nanoseconds", `{"ts":${T0}999999999,"values":{"e":1.5}}`],
    ["an exponent in ts", '{"ts":1.7420796e12,"values":{"e":15e-1}}'],
    ["ISO 8601 with an offset", '{"ts":"2025-03-16T00:00:00.250+01:00","e":" +1.50 "}'],
    ["values before ts, and extra members", `{"values":{"e":1.5},"meta":{"e":9},"ts":${T0}}`],
    ["an escaped key", `{"ts":${T0},"values":{"\\u0065":1.5}}`],
    ["a byte order mark", `\ufeff{"ts":${T0},"e":1.5}`],
    ["a neighbour that is not UTF-8", Buffer.from(`{"ts":${T0},"Z\xe4hler":1,"e":1.5}`, "latin1")],
  ])("is read with %s", (_, payload) => {
    const app = new OfflineApp([thingsboard()]);
    app.send({ topic: "tb/d/t", payload });
    expect([app.table(), codes(app)]).toEqual([{ [iso(T0)]: "1.5" }, []]);
  });

  test.each([
    ["not_json", `{"ts":${T0},"e":nan}`, "nan"],
    ["not_json", `{ts:${T0},e:1}`, "double quotes"],
    ["bad_shape", "42", "a number"],
    ["bad_shape", `{"ts":${T0},"values":[1]}`, "an array"],
    ["no_timestamp", '{"ts":null,"values":{"e":1}}', "no ts"],
    ["bad_timestamp", '{"ts":0,"e":1}', "before 2000"],
    ["bad_timestamp", '{"ts":"2025-03-16T00:00:00","e":1}', "offset"],
    ["bad_timestamp", '{"ts":"2025-02-30T00:00:00Z","e":1}', "ISO 8601"],
    ["bad_timestamp", `{"ts":${T0}0,"e":1}`, "ahead"],
    ["bad_timestamp", `{"ts":${T0}000000000000,"e":1}`, "even in nanoseconds"],
    ["bad_timestamp", `{"ts":${T0},"ts":${slot(1)},"e":1}`, "twice"],
    ["bad_value", `{"ts":${T0},"e":true}`, "a boolean"],
    ["bad_value", `{"ts":${T0},"e":"1,5"}`, "comma"],
    ["bad_value", `{"ts":${T0},"e":"0x10"}`, "not a number"],
    ["bad_value", `{"ts":${T0},"e":""}`, "not a number"],
    ["out_of_range", `{"ts":${T0},"e":999999999999.9999995}`, "12 integer digits"],
    ["out_of_range", `{"ts":${T0},"e":1e99999999999999999999}`, "12 integer digits"],
    ["too_large", `{"ts":${T0},"e":0.${"1".repeat(63)}}`, "64 characters"],
    ["too_large", "[".repeat(33), "32 levels"],
  ])("is refused as %s: %s", (code, payload, cause) => {
    const app = new OfflineApp([thingsboard()]);
    app.send({ topic: "tb/d/t", payload });
    expect(app.rows()).toEqual([]);
    expect(app.rejects()).toMatchObject([
      { code, feed: "tb", topic: "tb/d/t", payload, message: expect.stringContaining(cause) },
    ]);
  });
});

test("a flat payload takes its time from the topic", () => {
  const app = new OfflineApp([thingsboard("tb/{device}/{ts}")]);
  app.send({ topic: `tb/d/${T0}000`, payload: '{"e":"2"}' });
  expect(app.table()).toEqual({ [iso(T0)]: "2" });
});

test("a gateway's device may be an object, may come twice, and does not suffer from a broken neighbour", () => {
  const app = new OfflineApp([gateway]);
  const [first, second] = [telemetry(0, { e: 1 }), [7, telemetry(1, { e: 2 })]].map((part) => JSON.stringify(part));
  app.send({ topic: "v1/gateway/telemetry", payload: `{"d":${first},"other":5,"d":${second}}` });
  expect([Object.values(app.table()), codes(app)]).toEqual([["1", "2"], ["bad_shape"]]);
});

test("attributes and other ThingsBoard topics never become rows, rejects or unmapped sources", () => {
  const app = new OfflineApp([gateway, { ...thingsboard(), mappings: [{ ...mappings[0], malo: malo(1) }] }]);
  app.send(
    { topic: "v1/gateway/attributes", payload: JSON.stringify({ d: telemetry(0, { e: 1 }) }) },
    { topic: "v1/gateway/connect", payload: '{"device":"d"}' },
    { topic: "tb/d/v1/devices/me/attributes", payload: JSON.stringify(telemetry(0, { e: 1 })) },
    { topic: "tb/d/t", payload: "" },
  );
  expect([app.rows(), app.rejects(), unmappedOf(app), app.journalled()]).toEqual([[], [], [], 4]);
});

test.each(["meters/v2/{device}/telemetry", "meters/v2/{device}/#"])(
  "under %s, a device named like a short attribute topic is read",
  (topic) => {
    const app = new OfflineApp([thingsboard(topic, { mappings: [{ ...mappings[0], device: "a" }] })]);
    app.send({ topic: "meters/v2/a/telemetry", payload: JSON.stringify(telemetry(0, { e: 1 })) });
    expect(app.table()).toEqual({ [iso(T0)]: "1" });
  },
);

test("a source without a mapping is no reject, whatever it sends", () => {
  const app = new OfflineApp([enerchartFeed()]);
  app.send({ topic: "energiedaten/status", payload: "online" }, value(0, '"n/a"', 7), value(1, 2, 7), {
    topic: "elsewhere",
    payload: "1",
  });
  expect(app.rejects()).toEqual([]);
  expect(unmappedOf(app)).toMatchObject([
    { feed: null, topic: "elsewhere", reason: "no_feed" },
    { feed: "energiedaten", topic: topicOf(7), count: 2, reason: "no_mapping" },
    { topic: "energiedaten/status", sample: "online" },
  ]);
});

test("one message lists at most 10,000 rejects, and its good values are stored all the same", () => {
  const app = new OfflineApp([thingsboard()]);
  app.send({ topic: "tb/d/t", payload: `[${"1,".repeat(20_000)}{"ts":${T0},"e":3}]` });
  expect(app.table()).toEqual({ [iso(T0)]: "3" });
  expect(app.sql("SELECT code, count FROM reject_totals")).toEqual([
    { code: "bad_shape", count: 10_000 },
    { code: "too_large", count: 1 },
  ]);
});

test("an exception in a decoder is a reject, and the other messages of the commit are stored", async () => {
  const app = new OfflineApp([enerchartFeed(1), { ...thingsboard(), mappings: [{ ...mappings[0], malo: malo(1) }] }]);
  const decode = vi.spyOn(FORMATS.thingsboard, "decode").mockImplementation(() => JSON.parse("{"));
  app.send({ topic: "tb/d/t", payload: `{"ts":${T0},"e":3}` }, value(0, 1));
  decode.mockRestore();
  expect([app.rows().length, codes(app)]).toEqual([1, ["decoder_failed"]]);
  await app.replay({ all: true });
  expect([app.rows().length, codes(app)]).toEqual([2, []]);
});

test("a long device name with many keys takes little more room than its message", () => {
  const app = new OfflineApp([gateway]);
  const values = Object.fromEntries(Array.from({ length: 80_000 }, (_, n) => [`k${n}`, 1]));
  const payload = JSON.stringify({ ["x".repeat(5000)]: telemetry(0, values), d: telemetry(0, { e: 2 }) });
  app.send({ topic: "v1/gateway/telemetry", payload });
  const [{ bytes }] = app.sql("SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size");
  expect([Object.values(app.table()), bytes < 8 * payload.length]).toEqual([["2"], true]);
  expect(unmappedOf(app).length + app.opened.meta.get("unlisted_readings")).toBe(80_000);
});

test("no payload makes any format throw, or gives an invalid row", () => {
  const numberLike = fc
    .array(fc.constantFrom(..."-+.eE019 ", "9000000000000000", String(T0)), { maxLength: 6 })
    .map((parts) => parts.join(""));
  const leaf = fc.oneof(
    numberLike,
    numberLike.map(JSON.stringify),
    fc.constantFrom(String(T0), "null", '"kWh"', '"1-1:1.9.0 P.01"', '"\\ud800"'),
    fc.json({ maxDepth: 1 }),
  );
  const names = fc.constantFrom("ts", "val", "values", "e", "d", "__proto__", "records", "smart_meter", "unreadable");
  const { tree } = fc.letrec((tie) => ({
    tree: fc.oneof(
      { maxDepth: 3 },
      leaf,
      fc.array(tie("tree"), { maxLength: 3 }).map((items) => `[${items}]`),
      fc
        .array(fc.tuple(names, tie("tree")), { maxLength: 4 })
        .map((members) => `{${members.map(([name, member]) => `"${name}":${member}`)}}`),
    ),
  }));
  const elsewhere = (feed, n) => ({
    ...feed,
    mappings: feed.mappings.map((mapping) => ({ ...mapping, malo: malo(n) })),
  });
  const app = new OfflineApp([
    enerchartFeed(),
    elsewhere(thingsboard(), 1),
    elsewhere(gateway, 2),
    elsewhere(webhookFeed(), 3),
  ]);
  const field = fc.constantFrom(...Object.keys(record(0, 1)));
  for (const [payload, ts, val, name] of fc.sample(fc.tuple(tree, leaf, leaf, field), { seed: 13, numRuns: 1500 })) {
    const bodies = [payload, delivery([record(0, 1, 1, { [name]: "HERE" })]).replace('"HERE"', () => val)];
    app.send(
      ...[payload, `{"ts":${ts},"val":${val},"e":${val}}`].flatMap((text) =>
        [topicOf(0), "tb/d/t", "v1/gateway/telemetry"].map((topic) => ({ topic, payload: text })),
      ),
      ...bodies.map((body) => ({
        input: "webhook",
        feed: "push",
        topic: "/hook",
        payload: withoutPersonalData(body, false, new Json()),
      })),
    );
    if (app.journalled() % 200 === 0) for (const row of app.rows()) serializeMesswert(row);
  }
  expect(app.sql("SELECT * FROM rejects WHERE code = 'decoder_failed'")).toEqual([]);
  expect(app.sql("SELECT DISTINCT code FROM rejects").length).toBeGreaterThanOrEqual(9);
});

test("two topic patterns overlap exactly if some topic matches both", () => {
  const pattern = fc
    .tuple(fc.array(fc.constantFrom("a", "b.", "+"), { maxLength: 3 }), fc.boolean())
    .map(([levels, open]) => new TopicPattern([...levels, ...(open || levels.length === 0 ? ["#"] : [])].join("/")));
  const longer = (topics) => topics.flatMap((topic) => [`${topic}/a`, `${topic}/b.`]);
  const topics = [["a", "b."], longer(["a", "b."]), longer(longer(["a", "b."]))].flat();
  const property = fc.property(
    pattern,
    pattern,
    (one, other) => one.overlaps(other) === topics.some((topic) => one.match(topic) && other.match(topic)),
  );
  fc.assert(property, { seed: 3, numRuns: 1000 });
  expect(["bx", "$SYS/x"].map((topic) => new TopicPattern(topic === "bx" ? "b." : "#").match(topic))).toEqual([
    undefined,
    undefined,
  ]);
});
