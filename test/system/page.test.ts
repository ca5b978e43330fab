import { describe, expect, test } from "vitest";
import { malo, range } from "../support/basics.js";
import {
  download,
  eventually,
  focused,
  isPainted,
  link,
  meters,
  query,
  rows,
  serve,
  text,
  tile,
  useBrowser,
} from "../support/browser.js";
import { enerchartFeed, topicOf, value } from "../support/feeds.js";

const GATEWAY = {
  name: "gateway",
  format: "thingsboard-gateway",
  topic: "v1/gateway/telemetry",
  unit: "kWh",
  mappings: [{ device: "Bakery", key: "total", obis: "1-0:1.8.0", malo: malo(0) }],
};
const METER = `/meter/${malo(0)}`;
/** Quarter hour 0 starts this day. */
const DAY = `${METER}?date=2025-03-16`;
/** All of that day but 10:00 to 12:00, with a correction at 05:00. Floats would get its sum wrong. */
const DAY_OF_VALUES = [...range(96).flatMap((n) => (n >= 40 && n < 48 ? [] : value(n, 0.1))), value(20, 0.25)];

useBrowser();

describe("the overview", () => {
  test("says what needs attention, and refreshes without moving the focus", async () => {
    const { page, open, send } = await serve({ messages: [value(0, 1)] });
    await page.clock.install();
    await open("/");
    expect(await text(page, ".notice")).toContain("1 series is silent");
    expect(await page.locator(".notice code").allTextContents()).toEqual(["messwertd gaps"]);
    expect([await tile(page, "Connection"), await tile(page, "Values")]).toEqual(["Connected", "1"]);
    expect(await text(page, ".watch-list")).toContain("last value 2025-03-16 00:00 CET");
    await link(page, "Causes").focus();
    await send([value(1, '"x"')]);
    await page.clock.fastForward(15_000);
    await eventually(() => tile(page, "Rejects")).toBe("1");
    expect(await focused(page)).toBe("Causes");
  });

  test("stops saying that all is well when the daemon is gone", async () => {
    const ts = Math.floor(Date.now() / 900_000) * 900 - 900;
    const messages = [{ topic: topicOf(0), payload: JSON.stringify({ val: 1, ts }) }];
    const { page, open, daemon, faults } = await serve({ messages });
    await page.clock.install();
    await open("/");
    expect(await text(page, ".notice h2")).toBe("All is well");
    await daemon.stop();
    await page.clock.fastForward(15_000);
    await eventually(() => text(page, ".notice h2")).toBe("The daemon cannot be reached");
    expect(faults.splice(0)).toEqual([expect.stringContaining("ERR_CONNECTION_REFUSED")]);
  });

  test("puts the worst meter first, tells the states of a day apart, and links each day", async () => {
    const messages = [...DAY_OF_VALUES, ...range(192).map((n) => value(n, 1, 1)), value(0, 1, 2)];
    const { page, open } = await serve({ feeds: [enerchartFeed(3)], messages });
    await open("/?to=2025-03-18");
    expect(await meters(page)).toEqual([malo(2), malo(0), malo(1)]);
    const states = await page
      .locator(".heat-map tbody tr")
      .evaluateAll((all) =>
        all.map((row) => Array.from(row.querySelectorAll(".cell"), (a) => a.classList[1]).slice(-3)),
      );
    expect(states.slice(1)).toEqual([
      ["idle", "partial", "missing"],
      ["idle", "complete", "complete"],
    ]);
    await link(page, "‹ Earlier").click();
    await eventually(() => text(page)).toContain("21 Jan to 17 Feb 2025: 3 series, nothing missing");
    await link(page, "Later ›").click();
    await link(page, `${malo(0)}, Sun 16 Mar 2025: partly missing, 88 stored and 8 missing`).click();
    await eventually(() => tile(page, "Missing")).toBe("8");
    expect(query(page)).toEqual({ obis: "1-1:1.9.0", kind: "messwert", period: "day", date: "2025-03-16" });
  });

  test("pages and searches 10,000 meters, with an address for each state", async () => {
    const { page, open } = await serve({ feeds: [enerchartFeed(10_000)] });
    await open("/");
    expect(await meters(page)).toEqual(range(50).map(malo));
    expect(await text(page, "[aria-label='Silent series']")).toContain("and 9,995 more");
    await link(page, "Next page").press("Enter");
    await eventually(async () => (await meters(page))[0]).toBe(malo(50));
    expect([query(page), await focused(page)]).toEqual([{ page: "2" }, "Next page"]);
    await page.getByRole("searchbox").fill(malo(7777));
    await eventually(() => meters(page)).toEqual([malo(7777)]);
    expect([query(page), await focused(page)]).toEqual([{ search: malo(7777) }, "Search meters"]);
    await page.goBack();
    await eventually(async () => (await meters(page))[0]).toBe(malo(50));
    expect(await page.getByRole("searchbox").inputValue()).toBe("");
  });

  test("works by keyboard, with the heat map as one tab stop", async () => {
    const { page, open } = await serve({ feeds: [enerchartFeed(3)], messages: range(3).map((n) => value(-960, 1, n)) });
    await open("/?to=2025-03-17");
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
      return focused(page);
    };
    expect(await press("Tab")).toBe("Skip to content");
    expect(await press("Enter", "Tab")).toBe("Causes");
    await link(page, "Later ›").focus();
    expect(await press("Tab")).toBe(malo(0));
    expect(await press("ArrowDown", "End", "ArrowRight", "ArrowLeft")).toContain(`${malo(1)}, Sat 15 Mar 2025`);
    expect(await text(page, ".readout")).toContain("Sat 15 Mar 2025: wholly missing");
    expect(await press("Shift+Tab")).toBe("Later ›");
    await press("Tab", "Enter");
    await eventually(() => text(page, "h1")).toBe(`MaLo ${malo(1)}`);
    expect(query(page).date).toBe("2025-03-15");
  });
});

describe("a meter", () => {
  test("shows a day's exact sum, its gap and its correction", async () => {
    const { page, open } = await serve({ messages: [...DAY_OF_VALUES, value(96, "123456789012.123456")] });
    await open(DAY);
    expect(await tile(page, "Energy")).toBe("8.95 kWh");
    expect(await rows(page, "Gaps")).toEqual([["2025-03-16 10:00 CET", "8", "2025-03-16 12:00 CET"]]);
    expect((await rows(page, "Versions")).map((row) => row.slice(0, 2))).toEqual([
      ["2025-03-16 05:00 CET", "0.1 (replaced)"],
      ["2025-03-16 05:00 CET", "0.25"],
    ]);
    const paintedAt = (colour) => Promise.all([20.5, 30, 44].map((n) => isPainted(page, colour, n / 96)));
    expect(await paintedAt("correction")).toEqual([true, false, false]);
    expect(await paintedAt("error")).toEqual([false, false, true]);
    expect((await paintedAt("accent")).slice(1)).toEqual([true, false]);
    await link(page, "Month").click();
    await eventually(() => tile(page, "Energy")).toBe("123456789021.073456 kWh");
    expect((await rows(page, "Daily sums"))[15]).toEqual(["Sun 16 Mar 2025", "partial 8.95", "88", "8"]);
  });

  test("has days of 92 and 100 quarter hours in the config's zone, not the browser's", async () => {
    const [spring, autumn] = [14 * 96, 224 * 96 - 4];
    const messages = [spring, autumn].flatMap((start) => range(104).map((n) => value(start - 2 + n, 1)));
    const { page, open } = await serve({ messages });
    const times = async () => (await rows(page, "Values")).map(([time]) => time);
    await open(`${METER}?date=2025-03-30`);
    expect(await tile(page, "Energy")).toBe("92 kWh");
    expect((await times()).slice(7, 9)).toEqual(["01:45 CET", "03:00 CEST"]);
    await page.getByLabel("Date").fill("2025-10-26");
    await eventually(() => tile(page, "Energy")).toBe("100 kWh");
    await eventually(async () => (await times()).slice(11, 13)).toEqual(["02:45 CEST", "02:00 CET"]);
    const { width } = await page.locator(".u-over").boundingBox();
    await page.locator(".u-over").hover({ position: { x: width * 0.125, y: 50 } });
    await eventually(() => text(page)).toContain("2025-10-26 02:00 CET: 1 kWh");
  });

  test("opens on its last values, steps through periods, and finds its way back from an empty one", async () => {
    const { page, open } = await serve({ messages: DAY_OF_VALUES });
    await open(METER);
    expect(await text(page, "[aria-label=Curve] h2")).toBe("10 Mar to 16 Mar 2025");
    await link(page, "Month").click();
    await link(page, "Previous month").press("Enter");
    await page.keyboard.press("Enter");
    await eventually(() => text(page)).toContain("No values for January 2025");
    await link(page, "Go to the last value").click();
    await eventually(() => text(page, "[aria-label=Curve] h2")).toBe("March 2025");
  });

  test("fetches many corrections only a day at a time", async () => {
    const messages = [1, 2].flatMap((version) => range(120).map((n) => value(n, version)));
    const { page, open, requests } = await serve({ messages });
    await open(`${DAY}&period=year`);
    expect(requests.filter((url) => url.includes("/api/history"))).toEqual([]);
    await page.getByText("Mon 17 Mar 2025: 24 corrections").click();
    await eventually(() => rows(page, "Versions")).toHaveLength(48);
  });

  test("downloads the same bytes as the export command writes", async () => {
    const { page, open, app } = await serve({ messages: [value(-1, 7), ...DAY_OF_VALUES, value(96, 7)] });
    await open(DAY);
    const selection = ["--malo", malo(0), "--obis", "1-1:1.9.0", "--from", "2025-03-16", "--to", "2025-03-17"];
    for (const [format, label] of Object.entries({ jsonl: "JSON lines", csv: "CSV", excel: "CSV for German Excel" })) {
      const { stdout } = await app.run("export", ...selection, "--format", format);
      expect(stdout).toMatch(/0[.,]25/);
      expect((await download(page, label)).content).toBe(stdout);
    }
  });

  test("links to its register, which shows readings and no sum", async () => {
    const readings = ["00:00:00", "06:00:30", "12:00:00"].map((time, n) => ({
      ts: Date.parse(`2025-03-16T${time}+01:00`),
      values: { total: 5000.5 + n },
    }));
    const messages = [value(0, 1), { topic: GATEWAY.topic, payload: JSON.stringify({ Bakery: readings }) }];
    const { page, open } = await serve({ feeds: [enerchartFeed(), GATEWAY], messages });
    await open(DAY);
    await link(page, "Zaehlerstaende 1-0:1.8.0 (exported)").click();
    await eventually(() => rows(page, "Readings")).toEqual([
      ["00:00 CET", "5000.5", "gateway"],
      ["06:00:30 CET", "5001.5", "gateway"],
      ["12:00 CET", "5002.5", "gateway"],
    ]);
    expect((await download(page, "CSV")).content).toContain("5001.5");
    await link(page, "Week").click();
    await eventually(() => text(page)).toContain("Last reading of each day");
    expect(await tile(page, "Last reading")).toBe("5002.5 kWh");
    expect(await text(page)).not.toMatch(/Energy|too many readings/);
  });

  test("says why it shows nothing once it is stale", async () => {
    const { page, open, app, daemon } = await serve({ messages: [value(0, 1)] });
    app.configure({ feeds: [enerchartFeed(1, { unit: "Wh" })] });
    await daemon.reload();
    await open("/");
    await page.getByRole("region", { name: "Stale MaLos" }).getByRole("link").click();
    await eventually(() => text(page)).toContain("This MaLo is stale");
    expect(await page.locator("canvas, a[download]").count()).toBe(0);
  });

  test("repaints its chart when the system turns dark", async () => {
    const { page, open } = await serve({ messages: DAY_OF_VALUES });
    const accent = () => page.evaluate(() => getComputedStyle(document.body).getPropertyValue("--accent"));
    await open(DAY);
    const light = await accent();
    await page.emulateMedia({ colorScheme: "dark" });
    expect(await accent()).not.toBe(light);
    await eventually(() => isPainted(page, "accent", 0.75)).toBe(true);
  });
});

describe("rejects and unmapped sources", () => {
  test("rejects come newest first, and can be filtered by cause", async () => {
    const messages = [value(0, '"old"'), value(1, '"new"'), { topic: topicOf(0), payload: "{" }];
    const { page, open } = await serve({ messages });
    const payloads = () => page.locator("pre").allTextContents();
    await open("/rejects");
    expect((await rows(page, "Rejects by cause")).map((row) => row.slice(0, 2).join(" "))).toEqual([
      "bad_value 2",
      "not_json 1",
    ]);
    expect(await payloads()).toEqual(messages.map(({ payload }) => payload).reverse());
    await link(page, "bad_value").click();
    await eventually(payloads).toEqual([messages[1].payload, messages[0].payload]);
    expect(query(page)).toEqual({ code: "bad_value", feed: "energiedaten" });
  });

  test("unmapped sources are paged, and their CSV is the command's", async () => {
    const { page, open, app } = await serve({ messages: range(52).map((n) => value(0, 1, n + 1)) });
    await open("/unmapped");
    await link(page, "Next page").click();
    await eventually(() => page.locator(".entries strong").allTextContents()).toEqual([topicOf(51), topicOf(52)]);
    expect((await download(page, "CSV")).content).toBe((await app.run("unmapped", "--csv")).stdout);
  });
});

describe("every view", () => {
  const MARKUP = "<script>alert(1)</script><img src=x>";
  const HOSTILE = `${MARKUP}\u001b[2J\u202e`;
  const hostileSite = {
    feeds: [enerchartFeed(), { ...GATEWAY, mappings: [{ ...GATEWAY.mappings[0], device: MARKUP }] }],
    messages: [
      ...DAY_OF_VALUES,
      { topic: topicOf(0), payload: HOSTILE + "w".repeat(300) },
      { topic: `energiedaten/${"w".repeat(300)}`, payload: value(0, 1).payload },
      { topic: GATEWAY.topic, payload: `{${JSON.stringify(HOSTILE)}:[{"ts":1742079600000,"values":{"__proto__":1}}]}` },
    ],
  };

  test("keeps foreign text as text, and spells out control characters", async () => {
    const { page, open } = await serve(hostileSite);
    const spelt = `${MARKUP}\\u001b[2J\\u202e`;
    for (const [path, shown] of [
      ["/", MARKUP],
      [`/?search=${encodeURIComponent(HOSTILE)}`, spelt],
      [`${METER}?kind=zaehlerstand`, MARKUP],
      ["/totals", MARKUP],
      ["/rejects", spelt],
      ["/unmapped", `${spelt} · __proto__`],
    ]) {
      await open(path);
      expect(await text(page)).toContain(shown);
      expect(await text(page)).not.toContain("\u202e");
      expect(await page.locator("main :is(script, img)").count()).toBe(0);
    }
  });

  test("fits a phone without scrolling sideways", async () => {
    const { page, open } = await serve({ ...hostileSite, viewport: { width: 375, height: 700 } });
    for (const path of [
      "/",
      DAY,
      `${DAY}&period=year`,
      `${METER}?kind=zaehlerstand`,
      "/totals",
      "/rejects",
      "/unmapped",
    ]) {
      await open(path);
      expect(await page.evaluate(() => document.documentElement.scrollWidth), path).toBeLessThanOrEqual(375);
    }
  });

  test("explains itself when there is nothing to show", async () => {
    const { page, open } = await serve();
    for (const [path, shown] of [
      ["/", "No message has arrived yet"],
      ["/?search=nothing", "No meter matches"],
      [METER, "This series has no values yet"],
      ["/rejects", "Nothing was refused"],
      ["/unmapped", "Every source is mapped"],
    ]) {
      await open(path);
      expect(await text(page)).toContain(shown);
    }
  });

  test("names the cause when its address is wrong", async () => {
    const { page, open, faults } = await serve();
    for (const [path, cause] of [
      ["/meter/10000000001", "wrong check digit"],
      [`${METER}?date=2025-02-30`, '"2025-02-30" is not a date'],
      [`${METER}?period=__proto__`, "is not one of day, week, month, year"],
      ["/rejects?code=typo", '"typo" is not one of'],
      ["/unmapped?page=0", "is not a whole number"],
      ["/totals?month=May", "is not a month"],
    ]) {
      await open(path);
      expect(await page.getByRole("alert").innerText()).toContain(cause);
    }
    expect(faults.splice(0)).toEqual(Array(4).fill(expect.stringContaining("status of 400")));
  });
});
