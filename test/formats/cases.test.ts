import { expect, test } from "vitest";
import { App } from "../support/app.js";
import { malo, parseLines } from "../support/basics.js";
import { startAedes } from "../support/brokers.js";
import { AS_SENT } from "../support/feeds.js";
import { externalFixtures } from "../support/fixtures.js";

const { present, read } = externalFixtures("cases");

test.skipIf(!present)("every sample message gives its rows and rejects, through a broker and the daemon", async () => {
  const cases = parseLines(String(read("messages.jsonl")));
  const broker = await startAedes();
  const feeds = cases.map(({ format, mapping }, i) => ({
    name: `case-${i}`,
    format,
    ...AS_SENT,
    topic: `case/${i}`,
    device: format === "thingsboard" ? "DEVICE" : undefined,
    mappings: [
      {
        ...(format === "enerchart" ? { topic: `case/${i}` } : { device: "DEVICE", key: "e" }),
        malo: malo(i),
        ...mapping,
      },
    ],
  }));
  const app = new App({ broker: { url: broker.url }, feeds });
  await app.start();
  const messages = cases.flatMap(({ payloads }, i) => payloads.map((payload) => ({ topic: `case/${i}`, payload })));
  await broker.publish(...messages);
  await app.untilJournalled(messages.length);

  const rows = [...(await app.lines("export")), ...(await app.lines("export", "--kind", "zaehlerstand"))];
  const rejects = await app.lines("rejects", "--json");
  const outcome = cases.map(({ name }, i) => ({
    name,
    rows: Object.fromEntries(
      rows.filter((row) => row.malo === malo(i)).map(({ timestamp, value }) => [timestamp, value]),
    ),
    rejects: rejects.filter(({ feed }) => feed === `case-${i}`).map(({ code }) => code),
  }));
  expect(cases.length).toBeGreaterThan(20);
  expect(outcome).toEqual(cases.map(({ name, rows, rejects }) => ({ name, rows, rejects })));
});
