import { statSync } from "node:fs";
import { expect, test } from "vitest";
import { verify } from "../../src/store/backup.js";
import { randomConfig, randomMessages } from "../replay/scenarios.js";
import { iso, malo, parseLines, range, seeded, slot } from "../support/basics.js";
import {
  chunksOf,
  deviceOf,
  eraseIn,
  everyByte,
  gateway,
  gatewayFeed,
  pagesOf,
  rebuildStore,
  spoil,
  versionsOf,
} from "../support/custody.js";
import { importText, line } from "../support/entering.js";
import { delivery, enerchartFeed, METERING_POINT, record, topicOf, value, webhookFeed } from "../support/feeds.js";
import { OfflineApp, readMessage } from "../support/offline-app.js";

const [CUSTOMER, NEIGHBOUR] = [malo(7_654_321), malo(1)];
const OF_NEIGHBOUR = { device: deviceOf(1), key: "e", malo: NEIGHBOUR };
/** All of the customer's values have these digits, and no one else's. */
const MARK = ".98765";
const NAMES = [CUSTOMER, deviceOf(0), METERING_POINT, topicOf(5).split("/")[1], "Mustermann", "private_key"];
const hook = (payload) => ({ input: "webhook", feed: "push", topic: "", payload });

const feedsWith = (isMapped) => {
  const only = (...mappings) => (isMapped ? mappings.map((mapping) => ({ malo: CUSTOMER, ...mapping })) : []);
  return [
    gatewayFeed([OF_NEIGHBOUR, ...only({ device: deviceOf(0), key: "e" })]),
    enerchartFeed(0, { mappings: only({ topic: topicOf(5), obis: "1.8.0" }) }),
    webhookFeed(undefined, { mappings: only({ device: METERING_POINT, key: "1-1:2.9.0 P.01", export: false }) }),
  ];
};

/** The customer sends in every format, and shares a gateway's messages with a neighbour. */
async function appWithCustomer(days = 3) {
  const app = new OfflineApp(feedsWith(true));
  app.now = slot(96 * days + 10) * 1000;
  const random = seeded(3);
  for (const round of range(3))
    for (const first of range(days * 4).map((n) => 24 * n)) {
      app.now += 1000;
      app.sendAll(
        range(24)
          .map((i) => first + i)
          .filter(() => round === 0 || random(3) === 0)
          .flatMap((n) => [
            gateway(n, {
              0: { e: `${random(90)}${MARK}`, private_key: `3${MARK}` },
              1: { e: random(900) / 100, rssi: 4 },
            }),
            value(n, `${1000 + n}${MARK}`, 5),
            hook(delivery([record(n, `${random(90)}${MARK}`, 1, { obis_code: "1-1:2.9.0 P.01" })])),
          ]),
      );
      if (round === 0 && first === 96) app.opened.write(() => app.opened.journal.packLoose());
    }
  app.send(
    gateway(1, { 0: { e: `x${MARK}` }, 1: { e: "y" } }),
    { topic: "gw/1", payload: `{"${deviceOf(0)}":[{"ts":1,"values":{"e":1${MARK}` },
    { topic: "gw/v1/gateway/connect", payload: `{"device":"${deviceOf(0)}"}` },
    { topic: topicOf(5), payload: `nan${MARK}` },
  );
  await importText(app, line(96 * days + 1, `5${MARK}`, { malo: CUSTOMER }), { note: "Mustermann" });
  return app;
}

function expectNoTrace(app, formerChunks) {
  const { has, leftPieces } = everyByte(app, formerChunks);
  expect([[MARK, ...NAMES].filter(has), leftPieces, has(deviceOf(1))]).toEqual([[], 0, true]);
}

async function expectConsistent(app) {
  const { differences, rejects } = await app.replay({ all: true, apply: false });
  expect([differences, rejects.after, verify(app.store)]).toEqual([[], rejects.before, []]);
}

test("no byte of the store's files has a value or a name of the customer, and the neighbour has every version", async () => {
  const app = await appWithCustomer(20);
  // A dismissed notice keeps the names of what it was about.
  app.send(gateway(2, { 0: { "1.8.0": `4${MARK}` } }));
  app.dismiss("unmapped");
  const neighbour = () => [
    versionsOf(app, { malo: [NEIGHBOUR] }),
    app.text({ malo: [NEIGHBOUR], asOf: iso(slot(1930) + 100) }),
  ];
  const [before, chunks, head] = [neighbour(), chunksOf(app), app.journalled()];
  expect([MARK, ...NAMES].filter((text) => !everyByte(app).has(text))).toEqual([]);
  app.edit(...feedsWith(false));
  const erased = await eraseIn(app, { malos: [CUSTOMER] });
  expect(erased).toMatchObject({ rows: [{ malo: CUSTOMER, rows: 3 * 1920 + 1 }], stillMapped: [], stillSending: [] });
  expectNoTrace(app, chunks);
  expect([neighbour(), versionsOf(app).length, app.journalled()]).toEqual([before, before[0].length, head + 1]);
  expect(app.rejects().map(({ message }) => message)).toEqual([expect.stringContaining(deviceOf(1))]);
  await expectConsistent(app);

  await app.reload(...feedsWith(true));
  expect(app.rows({ malo: [CUSTOMER] })).toEqual([]);
  app.opened.close();
  expect((await rebuildStore(app)).lost).toBeUndefined();
  expect(neighbour()).toEqual(before);
});

test("a customer whose mapping was removed and replayed long ago is still found, also by meter", async () => {
  for (const which of [{ malos: [CUSTOMER] }, { meters: NAMES.slice(1, 4) }]) {
    const app = await appWithCustomer();
    app.edit(...feedsWith(false));
    await app.replay({ withdraw: true });
    expect(versionsOf(app, { malo: [CUSTOMER] }).length).toBeGreaterThan(800);
    await eraseIn(app, which);
    expectNoTrace(app, []);
    await expectConsistent(app);
  }
});

test("an erasure that is stopped at any step brings nothing back in a replay, and is finished by running it again", async () => {
  for (let [stopAt, wasStopped] = [0, true]; wasStopped; stopAt++) {
    const app = await appWithCustomer();
    const neighbour = versionsOf(app, { malo: [NEIGHBOUR] });
    const lines = new Set(app.text().split("\n"));
    let steps = 0;
    const stop = () => {
      if (steps++ === stopAt) throw new Error("stopped");
    };
    wasStopped = await eraseIn(app, { malos: [CUSTOMER] }, stop).then(
      () => false,
      (error) => error.message === "stopped",
    );
    expect(app.state().problems.some(({ code }) => code === "erasure_unfinished")).toBe(wasStopped);
    await app.replay({ all: true });
    expect(
      app
        .text()
        .split("\n")
        .filter((text) => !lines.has(text)),
    ).toEqual([]);
    app.edit(...feedsWith(false));
    await eraseIn(app, { malos: [CUSTOMER] });
    expectNoTrace(app, []);
    expect([versionsOf(app), app.state().problems.map(({ code }) => code)]).toEqual([
      neighbour,
      expect.not.arrayContaining(["erasure_unfinished"]),
    ]);
    if (stopAt > 3) break;
  }
});

test("a copy that SQLite has left in the unused middle of a page goes too", async () => {
  const app = await appWithCustomer(1);
  app.opened.close();
  // No erasure writes to this page.
  const [page] = pagesOf(app, "offsets");
  spoil(app, (bytes) => bytes.write(MARK, page + 8 + 2 * bytes.readUInt16BE(page + 3)));
  app.restart();
  app.edit(...feedsWith(false));
  await eraseIn(app, { malos: [CUSTOMER] });
  expectNoTrace(app, []);
  await expectConsistent(app);
});

test("retention cuts old records out of a delivery and an import, and leaves the others as they were written", async () => {
  const app = new OfflineApp([webhookFeed()]);
  const [old, recent] = [record(95, `1${MARK}`), record(96, "2.50")];
  app.send(hook(delivery([old, recent])));
  await importText(app, line(94, `3${MARK}`) + line(97, 4));
  const before = versionsOf(app, { from: iso(slot(96)) });
  expect((await eraseIn(app, { to: slot(96) })).messages).toEqual({ removed: 0, cut: 2 });
  expect([versionsOf(app), readMessage(app.opened.journal, 1).payload]).toEqual([before, delivery([recent])]);
  expect(everyByte(app).has(MARK)).toBe(false);
  await expectConsistent(app);
});

test.each([
  ["MaLo", { malos: [CUSTOMER] }],
  ["meter", { meters: [METERING_POINT] }],
  ["age", { to: slot(96) }],
])("erasing by %s removes pulled answers, and repairs with their reasons", async (_, which) => {
  const mappings = [
    { device: METERING_POINT, key: "1-1:1.9.0 P.01", malo: CUSTOMER },
    { device: deviceOf(1), key: "1-1:1.9.0 P.01", malo: NEIGHBOUR },
  ];
  const feed = { name: "api", input: "pull", format: "energiedaten-api", url: "http://127.0.0.1:1", mappings };
  const app = new OfflineApp([feed]);
  const answer = (metering_point_number, data) => ({
    input: "pull",
    feed: "api",
    topic: "",
    payload: JSON.stringify({ metering_point_number, fetched_at: iso(slot(200)), data }),
  });
  app.send(
    answer(
      METERING_POINT,
      range(3).map((n) => record(n, `${n}${MARK}`)),
    ),
    answer(deviceOf(1), [record(96, 7)]),
  );
  const progress = Object.fromEntries(mappings.map(({ device }) => [device, { id: "id", cursor: "1" }]));
  app.opened.write(() => app.opened.meta.set("pull", { api: { requests: [], meters: progress } }));
  const repair = (command, id, n, reason, ...more) =>
    app.run(command, "--malo", id, "--at", iso(slot(n)), "--reason", reason, ...more);
  await repair("set", CUSTOMER, 0, "letter of Mustermann", "--value", `9${MARK}`);
  await repair("withdraw", CUSTOMER, 1, "call of Mustermann");
  await repair("set", NEIGHBOUR, 97, "read on site", "--value", "8");
  expect(app.rows().map((row) => row.value)).toEqual(expect.arrayContaining([`9${MARK}`, `2${MARK}`, "7", "8"]));
  expect([app.rows().length, everyByte(app).has("call of Mustermann")]).toEqual([4, true]);
  const before = versionsOf(app, { malo: [NEIGHBOUR] });
  if (!which.to) app.edit({ ...feed, mappings: mappings.slice(1) });
  await eraseIn(app, which);
  const gone = [MARK, "Mustermann", ...(which.to ? [] : [CUSTOMER, METERING_POINT])];
  expect([gone.filter(everyByte(app).has), versionsOf(app)]).toEqual([[], before]);
  await expectConsistent(app);
});

test("a tenant's erasure leaves the next tenant, and readings that no mapping covers yet", async () => {
  const meter = { device: deviceOf(0), key: "e", obis: "1.8.0", derive: true };
  const next = { ...meter, malo: NEIGHBOUR, valid_from: iso(slot(50)), valid_to: iso(slot(90)) };
  const app = new OfflineApp([gatewayFeed([{ ...meter, malo: CUSTOMER, valid_to: iso(slot(50)) }, next])]);
  app.sendAll(range(100).map((n) => gateway(n + 0.5, { 0: { e: n < 49 ? `${n}${MARK}` : n } })));
  const before = versionsOf(app, { malo: [NEIGHBOUR] });
  app.edit(gatewayFeed([next]));
  expect((await eraseIn(app, { malos: [CUSTOMER] })).stillSending).toEqual([deviceOf(0)]);
  expect([versionsOf(app), [MARK, CUSTOMER].filter(everyByte(app).has)]).toEqual([before, []]);
  await app.reload(gatewayFeed([{ ...next, valid_to: undefined }]));
  expect(app.rows({ kind: "zaehlerstand" })).toHaveLength(50);
});

test("the command shows first, and a cursor passes the erasure on although the store has lost the name", async () => {
  const app = await appWithCustomer(1);
  const changes = async (...args) => {
    app.write("gone.jsonl", "");
    const rows = await app.lines("export", "--cursor-file", `cursor${args}`, "--deletions", "gone.jsonl", ...args);
    return [rows, parseLines(app.read("gone.jsonl"))];
  };
  const [[sent]] = [await changes(), await changes("--kind", "zaehlerstand")];
  app.edit(...feedsWith(false));
  app.opened.close();
  const shown = await app.run("erase", "--malo", CUSTOMER);
  expect(shown).toMatchObject({
    code: 0,
    stdout: expect.stringContaining(`${CUSTOMER}  289`),
    stderr: expect.stringContaining("A dry run"),
  });
  expect(everyByte(app).has(MARK)).toBe(true);
  expect((await app.run("erase", "--malo", CUSTOMER, "--apply")).stderr).toContain(
    /erase (.*)\n/.exec(shown.stderr)[1],
  );
  expectNoTrace(app, []);
  const times = sent.filter((row) => row.malo === CUSTOMER).map(({ timestamp }) => timestamp);
  expect(await changes()).toEqual([
    times.map((timestamp) => expect.objectContaining({ malo: CUSTOMER, timestamp, status: "fehlend" })),
    times.map((timestamp) => ({ malo: CUSTOMER, kind: "messwert", timestamp })),
  ]);
  expect((await changes("--kind", "zaehlerstand"))[1]).toHaveLength(96);
  expect([await changes(), app.read("cursor").includes(CUSTOMER)]).toEqual([[[], []], false]);
  for (const args of [[], ["--older-than", "3"], ["--to", "2025-03-16T12:00Z"], ["--malo", CUSTOMER, "--meter", "x"]])
    expect((await app.run("erase", "--apply", ...args)).code).toBe(2);
});

test("retention keeps the file from growing, and only a cursor that is years behind is refused", async () => {
  const app = new OfflineApp([enerchartFeed(4)]);
  const random = seeded(1);
  const sizes = [];
  const YEAR = 96 * 364;
  for (const year of range(6)) {
    app.now = slot((year + 1) * YEAR) * 1000;
    app.sendAll(range(4 * 96 * 20).map((n) => value(year * YEAR + (n >> 2), random(9999) / 1000, n % 4)));
    if (year === 0) await app.lines("export", "--cursor-file", "old");
    await eraseIn(app, { to: slot(year * YEAR) });
    sizes.push(statSync(app.store).size);
    expect(app.rows()).toHaveLength(4 * 96 * 20);
    if (year === 0) await app.lines("export", "--cursor-file", "recent");
    if (year !== 1) continue;
    await app.lines("export", "--cursor-file", "recent", "--deletions", "gone.jsonl");
    expect(parseLines(app.read("gone.jsonl"))).toHaveLength(4 * 96 * 20);
  }
  expect(sizes[5] / sizes[3], String(sizes)).toBeLessThan(1.05);
  expect(await app.run("export", "--cursor-file", "old")).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("too old"),
  });
});

test.each(range(12))("after retention of random messages, a replay finds no difference (seed %i)", async (seed) => {
  const random = seeded(seed);
  const app = new OfflineApp(randomConfig.feeds(randomConfig.edit(random, undefined, false)));
  for (const _ of range(25)) app.sendAll(randomMessages(random, false).map(({ readings, ...message }) => message));
  const to = slot(96);
  await eraseIn(app, { to });
  // A register keeps the quarter hour before.
  expect(versionsOf(app, { to: iso(to - 900) })).toEqual([]);
  await expectConsistent(app);
});
