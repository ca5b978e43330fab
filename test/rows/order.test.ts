import { expect, test } from "vitest";
import { iso, slot } from "../support/basics.js";
import { delivery, enerchartFeed, record, value, webhookFeed } from "../support/feeds.js";
import { valuesOf } from "../support/meters.js";
import { OfflineApp } from "../support/offline-app.js";

const on = (connection, val, more = {}) => value(0, val, 0, { connection, ...more });
const DUP = { duplicate: true };
const [RETAINED, REPLAYED, HIDDEN] = ["published", "replayed", "unknown"].map((retain) => ({ retain }));
const hook = (kwh, quality, sentAt) => ({
  input: "webhook",
  feed: "push",
  topic: "/hook",
  payload: delivery([record(0, kwh, quality)], { timestamp: sentAt && iso(slot(sentAt)) }),
});

test.each([
  ["a resend behind its correction", [on(1, 1), on(1, 2), on(1, 1, DUP)], "2"],
  ["a resend from before a restart", [on(1, 1), on(2, 2), on(2, 1, DUP)], "2"],
  ["a resend behind a repeat of the correction", [on(1, 2), on(2, 2), on(2, 1, DUP)], "2"],
  ["A, B, and A only as a redelivery", [on(1, 1), on(1, 2), on(2, 1, DUP)], "1"],
  ["redeliveries in their order", [on(1, 1), on(2, 1, DUP), on(2, 2, DUP), on(2, 3, DUP)], "3"],
  ["a bridge that repeats a retained value", [on(1, 1, RETAINED), on(1, 2), on(1, 1, RETAINED)], "2"],
  ["a sender that always retains", [on(1, 1, RETAINED), on(1, 2, RETAINED)], "2"],
  ["the same sender, once the flag shows", [on(1, 1, HIDDEN), on(2, 2, RETAINED)], "2"],
  ["a replay at a new subscription", [on(1, 1, HIDDEN), on(1, 2, HIDDEN), on(2, 1, REPLAYED)], "2"],
  ["a webhook's late retry", [hook(2, 1, 9), hook(1, 1, 5)], "2"],
  ["a late retry behind a repeat", [hook(2, 1, 3), hook(2, 1, 9), hook(1, 1, 5)], "2"],
  ["a late retry of better quality", [hook(2, 3, 9), hook(1, 1, 5)], "1"],
  ["deliveries without a time", [hook(2, 1, 9), hook(1, 1)], "1"],
])("%s ends at the right value, in one commit, in many, and in a replay", async (_, messages, expected) => {
  const feed = messages[0].input === "webhook" ? webhookFeed() : enerchartFeed();
  const [atOnce, oneByOne] = [new OfflineApp([feed]), new OfflineApp([feed])];
  atOnce.sendAll(messages);
  for (const message of messages) {
    oneByOne.send(message);
    oneByOne.restart();
  }
  const { differences } = await oneByOne.replay({ all: true });
  expect([valuesOf(atOnce), valuesOf(oneByOne), differences]).toEqual([[expected], [expected], []]);
});
