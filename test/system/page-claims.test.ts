import { describe, expect, test } from "vitest";
import { iso, malo, range, slot, T0 } from "../support/basics.js";
import {
  download,
  eventually,
  focused,
  link,
  meters,
  rows,
  serve,
  text,
  tile,
  useBrowser,
} from "../support/browser.js";
import { enerchartFeed, gatewayFeed, gatewayMessage, telemetry, topicOf, value } from "../support/feeds.js";

const METER = `/meter/${malo(0)}`;
const MARCH = `${METER}?period=month&date=2025-03-16`;
const NOW = Math.floor((Date.now() / 1000 - T0) / 900);
/** In UTC, where these tests' days are. */
const YESTERDAY = NOW - ((NOW - 4) % 96) - 96;

useBrowser();

describe("the page claims no more than it knows", () => {
  test("of meters that lack some of yesterday's values", async () => {
    const messages = [96, 92, 96, 36, 96].flatMap((length, meter) =>
      range(length).map((n) => value(YESTERDAY + n, 1, meter)),
    );
    const { page, open } = await serve({
      feeds: [enerchartFeed(5, { expect_within_hours: 72 })],
      messages,
      config: { timezone: "UTC" },
    });
    await open("/");
    expect((await meters(page)).slice(0, 2)).toEqual([malo(3), malo(1)]);
    expect(await text(page, ".summary")).toContain("no gaps so far; 2 lag behind their feed");
    await link(page, "Yesterday").click();
    await eventually(() => text(page, ".summary")).toContain("2 of 5 series with gaps, 64 values missing");
    await page.locator(".cell").first().click();
    await eventually(() => text(page, ".tiles")).toContain("60 quarter hours have no value");
    expect(await text(page, ".tiles")).toContain("and 60 still awaited");
    expect(await text(page)).not.toMatch(/exact|complete/i);
  });

  test("of a gap, until it is dismissed, and its heat map keeps up", async () => {
    const { page, open, send, app } = await serve({ messages: [value(NOW - 500, 1), value(NOW - 1, 1)] });
    await page.clock.install();
    await open("/");
    expect(await text(page, ".notice")).toMatch(/1 series has gaps.*messwertd status --dismiss gaps/s);
    await page.locator(".cell").first().focus();
    const cell = await focused(page);
    await app.run("status", "--dismiss", "gaps");
    await send([value(NOW - 2, 1)]);
    await page.clock.fastForward(60_000);
    await eventually(() => text(page, ".summary")).toContain("497 values missing");
    await eventually(() => text(page, ".notice h2")).toBe("All is well");
    expect(await focused(page)).toBe(cell);
  });

  test("of a daemon that hangs", async () => {
    const { page, open, daemon } = await serve({ messages: [value(NOW - 1, 1)] });
    await page.clock.install();
    await open("/");
    await page.clock.fastForward(10_000);
    await eventually(() => page.locator(".age").last().innerText()).toMatch(/Updated \d+ s ago/);
    daemon.child.kill("SIGSTOP");
    await page.clock.fastForward(5000);
    await eventually(() => text(page, ".notice h2")).toBe("The daemon does not answer");
    daemon.child.kill("SIGCONT");
    await open(METER);
    daemon.child.kill("SIGSTOP");
    await link(page, "Previous week").click();
    await eventually(() => text(page)).toContain("Loading…");
    expect(await text(page)).not.toContain("kWh");
    await eventually(() => text(page, ".notice h2")).toBe("The daemon does not answer");
  });

  test("of a MaLo whose exported code changed in mid-month", async () => {
    const mappings = [
      { topic: topicOf(0), malo: malo(0), obis: "1-1:1.9.0", valid_from: "2025-03-16", valid_to: "2025-03-17" },
      { topic: topicOf(0), malo: malo(0), obis: "1-1:1.9.0 P.01", valid_from: "2025-03-17", valid_to: "2025-03-19" },
    ];
    const { page, open } = await serve({
      feeds: [enerchartFeed(0, { mappings })],
      messages: range(288).map((n) => value(n, 1)),
    });
    await open(MARCH);
    expect(await text(page, ".page-heading p")).toContain("1-1:1.9.0 P.01 · exported");
    expect(await text(page, ".notice")).toMatch(/exports 288 kWh.*16 Mar to 16 Mar 2025 · 96 kWh.*192 kWh/s);
    const files = [await download(page, "CSV", ".notice"), await download(page, "CSV", ".card")];
    expect(files.map(({ name, content }) => [name, content.trim().split("\n").length - 1])).toEqual([
      [`messwert_${malo(0)}_2025-03-01_to_2025-03-31.csv`, 288],
      [`messwert_${malo(0)}_1-1-1.9.0-P.01_2025-03-01_to_2025-03-31.csv`, 192],
    ]);
    await open(`${METER}?date=2025-03-16`);
    expect(await text(page, ".page-heading")).toContain("1-1:1.9.0 · exported");
    expect(await text(page, ".tiles")).toContain("complete, exact sum");
  });

  test("of the fleet's month", async () => {
    const feeds = [
      enerchartFeed(0, {
        mappings: range(2).map((n) => ({
          topic: topicOf(n),
          malo: malo(n),
          valid_from: "2025-03-16",
          valid_to: "2025-03-17",
        })),
      }),
    ];
    const messages = [96, 90].flatMap((length, meter) => range(length).map((n) => value(n, 0.1, meter)));
    const { page, open, app } = await serve({ feeds, messages });
    await open("/totals?month=2025-04");
    await link(page, "Previous month").click();
    await eventually(() => rows(page, "The fleet's exported energy")).toEqual([["1-1:1.9.0", "18.61 of 2 incomplete"]]);
    expect(await page.locator(".entries li").allInnerTexts()).toEqual([
      expect.stringMatching(new RegExp(`${malo(1)}.*9 kWh\\s+lacks 6 of 96`, "s")),
      expect.stringMatching(new RegExp(`${malo(0)}.*9.6 kWh\\s+complete`, "s")),
    ]);
    expect((await download(page, "CSV")).content).toBe(
      (await app.run("totals", "--month", "2025-03", "--format", "csv")).stdout,
    );
  });
});

describe("the page leads to the cause", () => {
  test("of a meter without values: a pending replay, a withdrawal, or rejects", async () => {
    const { page, open, app } = await serve({ feeds: [enerchartFeed(2)], messages: [value(0, 1), value(0, '"x"', 1)] });
    const mappings = [
      { topic: topicOf(0), malo: malo(2) },
      { topic: topicOf(1), malo: malo(1) },
    ];
    app.configure({ feeds: [enerchartFeed(0, { mappings })] });
    await open(`/meter/${malo(2)}`);
    expect(await text(page)).toContain("This MaLo is stale");
    await app.lines("replay", "--apply", "--json");
    await open(METER);
    expect(await text(page)).toContain("The values of this series were withdrawn");
    await open(`/meter/${malo(1)}`);
    await link(page, "See why").click();
    await eventually(() => text(page)).toContain('the value "x" is not a number');
  });

  test("of held values and of a reset, and shows coarse values", async () => {
    const readings = [500, 501, 502, 0, 1, 2, 3].map((total, n) => telemetry(n, { total }));
    const mappings = [{ max_kw: 10 }, { interval: "1d" }].map((extra, n) => ({
      topic: topicOf(n),
      malo: malo(n),
      plausibility: true,
      ...extra,
    }));
    const register = { device: "hall", key: "total", obis: "1-0:1.8.0", malo: malo(2), plausibility: true };
    const { page, open } = await serve({
      feeds: [enerchartFeed(0, { mappings }), gatewayFeed([register])],
      messages: [
        value(0, 1),
        value(1, 900),
        value(2000, 1),
        ...range(3).map((day) => value(96 * day, 7, 1)),
        gatewayMessage({ hall: readings }),
      ],
    });
    await open("/");
    await page.getByRole("region", { name: "Held values" }).getByRole("link").click();
    await eventually(() => text(page)).toMatch(/implausible: the mean power is over max_kw.*raise max_kw/);
    await open("/");
    await page.getByRole("region", { name: "Register resets" }).getByRole("link").click();
    await eventually(() => text(page)).toContain("Its new course starts at 2025-03-16 00:45 CET");
    await open(`/meter/${malo(1)}?date=2025-03-17`);
    expect([await tile(page, "Energy"), await rows(page, "Values longer")]).toEqual([
      "7 kWh",
      [["2025-03-17 00:00 CET", "7", "2025-03-18 00:00 CET"]],
    ]);
  });

  test("of a value: its status and origin", async () => {
    const { page, open, app } = await serve({ messages: [value(0, 1), value(1, 1)] });
    const [line] = await app.lines("export");
    const lines = [line, { ...line, malo: malo(1) }].map((one) =>
      JSON.stringify({ ...one, timestamp: iso(slot(2)), status: "wahr" }),
    );
    app.write("old.jsonl", lines.join("\n"));
    await app.lines("import", "old.jsonl", "--note", "from the portal", "--json");
    await app.run("set", "--malo", malo(0), "--at", iso(slot(1)), "--value", "0.5", "--reason", "<b>estimated");
    await open(`${METER}?date=2025-03-16`);
    expect((await rows(page, /^Values$/)).map((row) => row.slice(1))).toEqual([
      ["1", "vorlaeufig · energiedaten"],
      ["0.5", "ersatzwert · set by hand · <b>estimated"],
      ["1", "wahr · import 1 · from the portal"],
    ]);
    expect(await text(page, ".tiles")).toContain("1 wahr, 1 vorlaeufig, 0.5 ersatzwert");
    await open(`/meter/${malo(1)}`);
    expect(await text(page, ".page-heading")).toContain("· exported · no mapping");
  });

  test("of a refused download", async () => {
    const { page, open, app, faults } = await serve({ messages: [value(0, 1)] });
    await open(MARCH);
    app.configure({ feeds: [enerchartFeed(1, { unit: "Wh" })] });
    await link(page, "CSV").click();
    await eventually(() => page.getByRole("alert").innerText()).toMatch(/The download failed\s+1 MaLo is stale/);
    expect(faults.splice(0)).toEqual([expect.stringContaining("status of 409")]);
  });

  test("of a mistyped address and a wrong password, in a page", async () => {
    const { page, daemon, faults } = await serve({
      config: { http: { address: "127.0.0.1:0", auth: { bearer_token: "page-token" } } },
      httpCredentials: { username: "any", password: "page-token" },
    });
    expect((await page.goto("/meters")).status()).toBe(404);
    expect(await text(page, "h1")).toBe("This address cannot be shown");
    const refused = await daemon.get("/", {
      headers: { Accept: "text/html", Authorization: `Basic ${btoa("any:typo")}` },
    });
    expect([refused.status, await refused.text()]).toEqual([401, expect.stringContaining("<h1>Please log in</h1>")]);
    expect(await (await daemon.get("/")).json()).toHaveProperty("error");
    expect(faults.splice(0).filter((fault) => !fault.includes("status of 404"))).toEqual([]);
  });
});
