import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { expectFlipsHandled, wrongAfterFlips } from "../custody/flips.js";
import { malo, range, seeded, until } from "../support/basics.js";
import { QUEUEING, startMosquitto } from "../support/brokers.js";
import { deviceOf, everyByte, gateway, gatewayFeed, mixedStore, versionsOf } from "../support/custody.js";
import { OfflineApp } from "../support/offline-app.js";

test(
  "of 1,000 flipped bits none is exported, and each that matters is noticed and mended",
  { timeout: 1_200_000 },
  () => expectFlipsHandled(1000, 15),
);

test("no flipped bit in an entry of the blocks' index leads an export past its neighbours", async () =>
  expect(wrongAfterFlips(await mixedStore(), "blocks_by_time", 6)).toEqual([]));

test("an erasure beside a busy daemon is killed again and again, and ends with no trace and no other loss", async () => {
  const [MARK, DEVICES, DAYS] = [".98765", 20, 30];
  const mappings = range(DEVICES).map((n) => ({ device: deviceOf(n), key: "e", malo: malo(n) }));
  const broker = await startMosquitto(QUEUEING);
  const app = new OfflineApp([gatewayFeed(mappings)], {
    broker: { url: broker.url },
    listen: undefined,
    webhook: undefined,
  });
  const random = seeded(9);
  const message = (n, first) =>
    gateway(
      n,
      Object.fromEntries(
        range(DEVICES)
          .slice(first)
          .map((device) => [device, { e: device ? random(999) : `${random(99)}${MARK}` }]),
      ),
    );
  // In small commits and out of order, so that blocks grow and pages split.
  for (const _ of range(2))
    for (const hour of range(24))
      for (const day of range(DAYS)) app.sendAll(range(4).map((n) => message(96 * day + 4 * hour + n, 0)));
  const others = { malo: range(DEVICES).slice(1).map(malo), to: "2025-04-14" };
  const before = versionsOf(app, others);
  app.opened.close();
  const daemon = await app.start();
  app.edit(gatewayFeed(mappings.slice(1)));

  let [sent, isSending] = [0, true];
  const sending = (async () => {
    while (isSending) await broker.publish(range(10).map(() => message(96 * DAYS + sent++, 1)));
  })();
  let kills = 0;
  for (let patience = 300; ; patience *= 1.3, kills++) {
    const child = app.spawn(["erase", "--malo", malo(0), "--apply"]);
    const code = await Promise.race([child.exited, sleep(patience)]);
    if (code !== undefined) {
      expect(code).toBe(0);
      break;
    }
    child.kill("SIGKILL");
    await child.exited;
  }
  isSending = false;
  await sending;
  await until(async () => app.rows({ malo: [malo(1)] }).length === 96 * DAYS + sent);
  const { has } = everyByte(app);
  expect([kills > 2, [MARK, deviceOf(0), malo(0)].filter(has)]).toEqual([true, []]);
  expect([await daemon.stop(), daemon.entries("the store cannot be written")]).toEqual([0, []]);
  expect(versionsOf(app, others)).toEqual(before);
  expect([(await app.run("verify")).code, await app.lines("replay", "--all", "--json")]).toEqual([0, []]);
  expect(await app.problem("erasure_unfinished")).toBeUndefined();
});
