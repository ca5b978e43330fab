import { expect, test } from "vitest";
import { malo, parseLines } from "../support/basics.js";
import { startAedes } from "../support/brokers.js";
import { externalFixtures } from "../support/fixtures.js";
import { Site } from "../support/site.js";

const { present, read } = externalFixtures("cases");

test.skipIf(!present)("every sample message gives its rows and rejects, through a broker and the daemon", async () => {
  const cases = parseLines(String(read("messages.jsonl")));
  const broker = await startAedes();
  const feeds = cases.map(({ format, mapping }, i) => ({
    name: `case-${i}`,
    format,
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
  const site = new Site({ broker: { url: broker.url }, feeds });
  await site.start();
  const messages = cases.flatMap(({ payloads }, i) => payloads.map((payload) => ({ topic: `case/${i}`, payload })));
  await broker.publish(...messages);
  await site.untilJournalled(messages.length);

  const rows = [...(await site.lines("export")), ...(await site.lines("export", "--kind", "zaehlerstand"))];
  const rejects = await site.lines("rejects", "--json");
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
