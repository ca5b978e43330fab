import { existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { afterAll, beforeAll, expect } from "vitest";
import { App } from "./app.js";
import { startAedes } from "./brokers.js";
import { onCleanup } from "./cleanup.js";
import { enerchartFeed } from "./feeds.js";

const QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];

let browser;

/** Starts Chromium for the tests of the calling file. */
export function useBrowser() {
  beforeAll(async () => {
    const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
    const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
    if (!executablePath) throw new Error("there is no chromium on the PATH; install it, or name it in $CHROMIUM");
    browser = await chromium.launch({ executablePath, args: QUIET });
  });
  afterAll(() => browser?.close());
}

/** A daemon that has stored these messages, and a tab. Any script error, CSP breach or foreign request fails the test. */
export async function serve({ feeds = [enerchartFeed()], messages = [], config = {}, ...browserOptions } = {}) {
  const broker = await startAedes();
  const http = { address: "127.0.0.1:0" };
  const app = new App({ timezone: "Europe/Berlin", broker: { url: broker.url }, http, feeds, ...config });
  const daemon = await app.start();
  const send = async (more) => {
    const expected = app.journalled() + more.length;
    await broker.publish(...more);
    await app.untilJournalled(expected);
  };
  await send(messages);
  const origin = `http://${daemon.addresses.http}`;
  const context = await browser.newContext({ baseURL: origin, timezoneId: "America/Los_Angeles", ...browserOptions });
  onCleanup(() => context.close());
  const page = await context.newPage();
  const [faults, requests] = [[], []];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => message.type() === "error" && faults.push(message.text()));
  page.on("request", (request) => (request.url().startsWith(`${origin}/`) ? requests : faults).push(request.url()));
  onCleanup(() => expect.soft(faults).toEqual([]));
  const open = async (path) => {
    await page.goto(path);
    await page.waitForFunction(() => document.querySelector(".region") && !document.querySelector(".loading"));
  };
  return { app, daemon, send, page, open, faults, requests };
}

export const eventually = (probe) => expect.poll(probe, { timeout: 15_000 });
export const link = (page, name) => page.getByRole("link", { name, exact: true });
export const text = (page, selector = "main") => page.locator(selector).innerText();
export const tile = (page, label) => text(page, `dt:text-is("${label}") + dd`);
export const query = (page) => Object.fromEntries(new URL(page.url()).searchParams);
export const focused = (page) =>
  page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent);
export const meters = (page) => page.locator(".heat-map tbody th a").allTextContents();
export const rows = (page, name) =>
  page
    .getByRole("table", { name })
    .locator("tbody tr")
    .evaluateAll((all) => all.map((row) => Array.from(row.cells, (cell) => cell.textContent)));

/** Whether the canvas has a colour of the theme at this share of the time axis. */
export function isPainted(page, colour, share) {
  return page.locator("canvas").evaluate(
    (canvas, [name, at]) => {
      const hex = getComputedStyle(canvas).getPropertyValue(`--${name}`);
      const wanted = [1, 3, 5].map((start) => Number.parseInt(hex.slice(start, start + 2), 16));
      const { offsetLeft, offsetWidth } = document.querySelector(".u-over");
      const { data } = canvas.getContext("2d").getImageData(offsetLeft + at * offsetWidth, 0, 1, canvas.height);
      return data.some((_, i) => i % 4 === 0 && wanted.every((part, k) => Math.abs(data[i + k] - part) < 8));
    },
    [colour, share],
  );
}

export async function download(page, name, within = "main") {
  const [file] = await Promise.all([page.waitForEvent("download"), link(page.locator(within), name).click()]);
  return { name: file.suggestedFilename(), content: readFileSync(await file.path(), "utf8") };
}
