import { copyFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { loadDaemonConfig } from "../../src/config/connections.js";
import { loadConfig } from "../../src/config/load.js";
import { checkOverlaps } from "../../src/config/overlaps.js";
import { Problems } from "../../src/config/problems.js";
import { App } from "../support/app.js";
import { malo, ROOT } from "../support/basics.js";
import { enerchartFeed, topicOf, webhookFeed } from "../support/feeds.js";

const broker = { url: "mqtt://127.0.0.1:1" };
const load = (app) => loadDaemonConfig(app.path("config.yaml"));
const mapped = (...mappings) => [
  enerchartFeed(0, { mappings: mappings.map((mapping) => ({ topic: topicOf(0), malo: malo(0), ...mapping })) }),
];
const direct = (extra) => ({
  name: "d",
  input: "listen",
  format: "thingsboard",
  unit: "kWh",
  tokens: { a: "secret-1" },
  ...extra,
});

test("the example loads, also with every commented line switched on", () => {
  const app = new App();
  copyFileSync(`${ROOT}/config.example.yaml`, app.path("config.yaml"));
  expect(load(app)[0]).toMatchObject({
    store: app.store,
    feeds: [{ mappings: [{ obis: "1-1:1.9.0", unit: "Wh", status: "vorlaeufig", richtung: "bezug" }] }],
  });
  app.write("config.yaml", app.read("config.yaml").replace(/^( +)# (?!tls)( *(- |[a-z_]+:))/gm, "$1$2"));
  app.write("broker.pass", "pw\n");
  app.write("meters.csv", "topic;malo\n");
  const [config, connections] = load(app);
  expect(config.feeds.map(({ mappings }) => mappings.length)).toEqual([1, 2, 1]);
  expect(connections.broker).toMatchObject({ clientId: "messwertd-site1", password: "pw" });
});

test("all errors come at once, each with file, line, cause and remedy", async () => {
  const app = new App();
  const lines = [
    "store: a.db",
    "timezone: Berlin",
    "broker:",
    "  url: mqtt://127.0.0.1:1",
    "  usernme: x",
    "feeds:",
    "  - name: e",
    "    format: enerchart",
  ];
  app.write(
    "config.yaml",
    [...lines, "    topic: e/#", "    mappings:", "      - topic: e/1/consumption", "        malo: 68283561555"].join(
      "\n",
    ),
  );
  const { code, stderr } = await app.run("check");
  expect(code).toBe(78);
  expect(stderr.trimEnd().split("\n")).toEqual([
    expect.stringMatching(/^config.yaml:2: timezone: .*Europe\/Vienna/),
    "config.yaml:5: broker.usernme: unknown key; did you mean username?",
    expect.stringMatching(/^config.yaml:7: feeds\[0\].unit: is missing.*no default/),
    expect.stringMatching(
      /^config.yaml:12: feeds\[0\].mappings\[0\].malo: 68283561555 has a wrong check digit \(expected 4\)/,
    ),
  ]);
  expect((await app.run("run")).stderr).toBe(stderr);
});

test.each([
  [{ feeds: mapped({ topic: "energiedaten/x/y" }) }, /obis: is missing/],
  [{ feeds: mapped({ obis: "1-0:1.7.0" }) }, /kind: is missing/],
  [{ feeds: mapped({ obis: "1-1:2.9.0 G.02" }) }, /richtung: is missing/],
  [{ feeds: mapped({ obis: "1.8.0", unit: "kW" }) }, /kW is a power/],
  [{ feeds: mapped({ unit: "mWh" }) }, /not a unit/],
  [{ feeds: mapped({ factor: 0 }) }, /every value into 0/],
  [{ feeds: mapped({ factor: "1.000" }) }, /ambiguous.*1000 or 1.0000/],
  [{ feeds: mapped({ tolerance_seconds: 450 }) }, /from 0 to 449/],
  [{ feeds: mapped({ topic: "other/x/consumption" }) }, /would never arrive/],
  [{ feeds: mapped({ topic: "energiedaten/+/consumption" }) }, /without \+ or #/],
  [{ feeds: mapped({ valid_from: "2026-02-01", valid_to: "2026-02-01" }) }, /must be later/],
  [{ feeds: mapped({ valid_from: "2026-10-25 02:30" }) }, /occurs twice/],
  [{ feeds: mapped({}, { malo: malo(1) }) }, /config.yaml:\d+: .* also mapped at .*config.yaml:\d+/],
  [{ feeds: mapped({}, { topic: topicOf(1), obis: "1-1:1.9.0*255" }) }, /also has a source/],
  [{ feeds: mapped({}, { topic: topicOf(1), obis: "1-1:2.9.0" }) }, /export: false/],
  [{ feeds: [enerchartFeed(), enerchartFeed(0, { name: "b", topic: "+/x/y" })] }, /can match the same message/],
  [{ feeds: [enerchartFeed(0, { topic: "$share/g/e/#" })] }, /shared subscription/],
  [{ feeds: [{ name: "t", format: "thingsboard", topic: "v2/t", unit: "kWh" }] }, /device: NAME/],
  [{ feeds: [direct()] }, /add a listen: section/],
  [{ listen: { address: "0.0.0.0:1884" }, feeds: [direct()] }, /plain text/],
  [{ webhook: { address: "[::]:9584" }, feeds: [webhookFeed()] }, /plain text/],
  [{ webhook: { address: "127.0.0.1:9584" }, feeds: [webhookFeed({})] }, /exactly one of/],
  [{ webhook: { address: "127.0.0.1:9584" }, feeds: [webhookFeed(null)] }, /auth: is missing/],
  [{ http: { address: "0.0.0.0:9583" } }, /personal data/],
  [{ http: { address: "127.0.0.1:9583" }, listen: { address: "127.0.0.1:9583" } }, /same address/],
  [{ broker: { ...broker, tls: {} } }, /asks for plain text/],
  [{ broker: { url: "mqtts://h", tls: { ca_file: "config.yaml" } } }, /no certificate/],
  [{ broker: { ...broker, username: "${MESSWERTD_UNSET}" } }, /MESSWERTD_UNSET is not set/],
])("refuses %j", (config, cause) => {
  expect(() => load(new App({ broker, feeds: [enerchartFeed()], ...config }))).toThrow(cause);
});

test("plain text off loopback is allowed when the config says that it is meant", () => {
  const app = new App({
    listen: { address: "0.0.0.0:1884", allow_plaintext: true },
    feeds: [direct({ tokens: undefined, tokens_file: "tokens.yaml" })],
  });
  app.write("tokens.yaml", "a: 007\n");
  expect(load(app)[1].listen.tokens).toEqual([{ feed: "d", name: "a", token: "007" }]);
});

test.each([
  "broker: { url: 'mqtt://h', username: u, password:s3cret }",
  "broker: { url: 'tcp://u:s3cret@h' }",
  "broker: { url: 'mqtt://h', password: 's3cret }",
  "broker: { url: 'mqtt://h', password: *s3cret }",
  "feeds: [{ name: d, input: listen, format: thingsboard, tokens: { a:s3cret } }]",
  "feeds: [{ name: d, input: listen, format: thingsboard, tokens: { a: s3cret, b: s3cret } }]",
])("no error quotes a secret: %s", (text) => {
  const app = new App();
  app.write("config.yaml", text);
  expect(() => load(app)).toThrow(/^(?!.*s3cret).*config.yaml:\d/s);
});

test("the URL that is logged has neither password nor query", () => {
  const [, connections] = load(
    new App({ broker: { url: "ws://u:s3cret@h/mqtt?token=s3cret" }, feeds: [enerchartFeed()] }),
  );
  expect(connections.broker).toMatchObject({ url: "ws://h/mqtt", query: "?token=s3cret" });
});

test("a reading command needs no secret", () => {
  const app = new App({
    broker: { ...broker, username: "${MESSWERTD_UNSET}", password_file: "absent" },
    feeds: [enerchartFeed()],
  });
  expect(loadConfig(app.path("config.yaml")).feeds).toHaveLength(1);
});

test("YAML as people write it: a BOM, CRLF, anchors, bare numbers, any letter case in values", () => {
  const app = new App();
  const text = `\ufeff---\nstore: a.db\nbroker: {url: "mqtt://u:p%40@h:1"}\nfeeds:\n- name: e\n  format: EnerChart\n  topic: e/#\n  mappings:
  - &first {topic: e/1/consumption, malo: 68283561554, unit: KWH, factor: 0.1234567890123456789, status: Vorläufig}
  - {<<: *first, topic: e/2/feed_in, malo: 52291008369, valid_to: null}`;
  app.write("config.yaml", text.replaceAll("\n", "\r\n"));
  const [config, connections] = load(app);
  expect(config.feeds[0].mappings[1]).toMatchObject({
    malo: "52291008369",
    unit: "kWh",
    factor: "0.1234567890123456789",
    richtung: "einspeisung",
  });
  expect(connections.broker).toMatchObject({ url: "mqtt://h:1", username: "u", password: "p@" });
});

test("the overlap check finds a conflict exactly when comparing every pair does", () => {
  const span = fc
    .tuple(fc.nat(6), fc.integer({ min: 1, max: 3 }))
    .map(([from, length]) => ({ from: from || -Infinity, to: from + length }));
  const names = {
    device: fc.constantFrom("a", "b", "c"),
    malo: fc.constantFrom("1", "2"),
    obis: fc.constantFrom("x", "y"),
  };
  const mapping = fc.record({
    ...names,
    key: fc.constant(""),
    kind: fc.constant("messwert"),
    exported: fc.boolean(),
    valid: span,
    received: span,
  });
  const meet = (a, b) => a.from < b.to && b.from < a.to;
  const conflict = (a, b) =>
    meet(a.valid, b.valid) &&
    ((meet(a.received, b.received) && (a.device === b.device || (a.malo === b.malo && a.obis === b.obis))) ||
      (a.malo === b.malo && a.obis !== b.obis && a.exported && b.exported));
  const property = fc.property(fc.array(mapping, { maxLength: 6 }), (mappings) => {
    const problems = new Problems();
    checkOverlaps(
      mappings.map((one, line) => ({ file: "f", line, feed: "e", mapping: one })),
      problems,
    );
    return problems.count > 0 === mappings.some((a, i) => mappings.slice(0, i).some((b) => conflict(a, b)));
  });
  fc.assert(property, { seed: 8, numRuns: 3000 });
});
