import { expect, test } from "vitest";
import { malo, range, slot } from "../support/basics.js";
import { download, eventually, link, meters, query, rows, serve, text, useBrowser } from "../support/browser.js";
import { enerchartFeed, gatewayFeed, gatewayMessage, telemetry, topicOf, value } from "../support/feeds.js";

const METER = `/meter/${malo(0)}`;
const hall = (n, extra = {}) => ({
  device: `hall-${n}`,
  key: "energy",
  obis: "1-1:1.9.0",
  malo: malo(100 + n),
  ...extra,
});

useBrowser();

test("a reject is found by its cause and feed, its meter and its date, with the refused value in view", async () => {
  const long = [
    ...range(200).map((n) => telemetry(n, { energy: 1 })),
    { ts: slot(200) * 1000 + 60_000, values: { energy: 7.25 } },
  ];
  const offRaster = range(60).map((n) => ({ topic: topicOf(0), payload: `{"val":1,"ts":${slot(n) + 60}}` }));
  const { page, open } = await serve({
    feeds: [enerchartFeed(), gatewayFeed([hall(0)])],
    messages: [gatewayMessage({ "hall-0": long }), ...offRaster],
  });
  const entries = () => page.locator(".entries li").count();
  await open("/rejects");
  await link(page, "Next page").click();
  await eventually(entries).toBe(11);
  await page.getByRole("row", { name: "gateway" }).getByRole("link", { name: "off_raster" }).click();
  await eventually(entries).toBe(1);
  expect(await text(page, ".entries")).toMatch(/2025-03-18 02:01 CET is not on a quarter hour.*: 7.25/s);
  await open("/rejects");
  await page.getByLabel("MaLo or meter").fill(malo(100));
  await page.keyboard.press("Enter");
  await eventually(entries).toBe(1);
  await page.getByLabel("Up to and including").fill("2020-01-01");
  await eventually(() => text(page)).toContain("No reject matches");
});

test("an unmapped meter is found from the overview, and the page's steps map it without harm to the others", async () => {
  const newcomer = gatewayMessage({
    "shed 1": [telemetry(0, { energy: 2 })],
    "hall-0": [telemetry(0, { energy: 1, rssi: -70 })],
  });
  const { page, open, app } = await serve({ feeds: [gatewayFeed([hall(0)])], messages: [newcomer] });
  const configure = (files) => app.configure({ feeds: [{ ...gatewayFeed(undefined), mappings_file: files }] });
  app.write("meters.csv", `device;key;obis;malo\nhall-0;energy;1-1:1.9.0;${malo(100)}\n`);
  await open("/?search=shed");
  await link(page, "1 unmapped source matches this search").click();
  await eventually(() => page.locator(".entries strong").allTextContents()).toEqual(["shed 1 · energy"]);
  expect(await text(page, ".steps")).toContain("mappings_file: [meters.csv, new-meters.csv]");
  expect(await text(page)).not.toContain("--apply");
  app.write(
    "new-meters.csv",
    (await download(page, "CSV")).content.replace("energy;;", `energy;${malo(101)};1-1:1.9.0`),
  );
  configure(["meters.csv", "new-meters.csv"]);
  expect(await app.run("reload")).toMatchObject({ code: 0 });
  await eventually(() => app.values().catch(() => [])).toEqual(["1", "2"]);
});

test("a device's whole name is in view at every width, and the heat map follows the window", async () => {
  const device = "north-campus-building-seventeen-basement-heat-pump-sub-meter-of-the-east-wing";
  const { page, open } = await serve({ feeds: [gatewayFeed([hall(0, { device })])] });
  await open("/");
  for (const [width, days] of [
    [1280, 28],
    [800, 14],
    [375, 7],
  ]) {
    await page.setViewportSize({ width, height: 700 });
    await eventually(() => page.locator(".cell").count()).toBe(days);
    const isWhole = (name) => name.offsetWidth > 0 && name.scrollWidth <= name.clientWidth;
    expect([await text(page, ".source"), await page.locator(".source").evaluate(isWhole)]).toEqual([
      `${device} energy`,
      true,
    ]);
  }
  expect(await meters(page)).toEqual([malo(100)]);
});

test("typing a date is one step of the history, and a day's link starts at the top", async () => {
  const { page, open } = await serve({
    messages: [value(0, 1), value(0, 2), value(1, 1)],
    viewport: { width: 375, height: 600 },
  });
  await open(`${METER}?period=month&date=2025-01-16`);
  for (const date of ["2025-02-16", "2025-04-16", "2025-03-16"]) {
    await page.getByLabel("Date").fill(date);
    await eventually(() => query(page).date).toBe(date);
  }
  await page.goBack();
  expect(query(page).date).toBe("2025-01-16");
  await page.goForward();
  await page.getByRole("table", { name: "Versions" }).getByRole("link").click();
  expect([query(page), await page.evaluate(() => scrollY)]).toMatchObject([{ period: "day", date: "2025-03-16" }, 0]);
  await eventually(() => rows(page, /^Values$/)).toContainEqual(["00:15 CET", "1", "vorlaeufig · energiedaten"]);
});
