import type Plot from "uplot";
import { count } from "../common/text.js";
import type { Curve } from "../reports/curve.js";
import { describeAt, plotPoints, timeTicks } from "./chart-data.js";
import { drawAwaited, drawCorrections, drawGaps, themeColour } from "./chart-marks.js";
import type { Clock } from "./clock.js";
import { type Child, fill, h } from "./dom.js";
import { legend } from "./widgets.js";

/** Loaded as a classic script. */
declare const uPlot: typeof Plot;

const FONT = '12px -apple-system, "Segoe UI", Roboto, Arial, sans-serif';
const PIXELS_PER_TICK = 60;
const PIXELS_PER_DIGIT = 7;

/** Draws itself once it has a size, and again whenever that or the colour scheme changes. */
export function chart(curve: Curve, clock: Clock, signal: AbortSignal): Child {
  const unit = curve.kind === "messwert" ? "kWh per quarter hour" : "Register reading in kWh";
  const marks = `${count(curve.gaps.length, "gap")} and ${count(curve.corrected.length, "correction")}`;
  const frame = h("div", { class: "chart", role: "img", "aria-label": `${unit}, with ${marks}. Tables follow.` });
  const idle = `Times are in ${curve.timezone}`;
  const readout = h("p", { class: "note" }, idle);
  const point = (plot: Plot): void => {
    const { left = -1 } = plot.cursor;
    fill(readout, left < 0 ? idle : describeAt(curve, clock, plot.posToVal(left, "x")));
  };
  let plot: Plot | undefined;
  const resizing = new ResizeObserver(() => {
    const size = { width: frame.clientWidth, height: frame.clientHeight };
    if (plot) plot.setSize(size);
    else plot = new uPlot({ ...size, ...options(curve, clock, point) }, plotPoints(curve), frame);
  });
  resizing.observe(frame);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => plot?.redraw(), { signal });
  signal.addEventListener("abort", () => {
    resizing.disconnect();
    // The picture stays until the next one replaces it, so that paging does not flicker.
    const picture = plot?.root;
    plot?.destroy();
    fill(frame, picture);
  });
  const keys: [string, string][] = [["line", unit]];
  if (curve.gaps.length > 0) keys.push(["gap", "Missing"]);
  if (curve.awaited.length > 0) keys.push(["awaited", "Still awaited"]);
  if (curve.corrected.length > 0) keys.push(["correction", "Corrected"]);
  return [frame, h("div", { class: "bar" }, legend(keys), readout)];
}

function options(curve: Curve, clock: Clock, point: (plot: Plot) => void): Omit<Plot.Options, "width" | "height"> {
  const isRegister = curve.kind === "zaehlerstand";
  const isDense = curve.times.length > 200;
  const line = (): string => themeColour("accent");
  const ticks = (plot: Plot) => timeTicks(curve, clock, plot.bbox.width / devicePixelRatio / PIXELS_PER_TICK);
  const axis: Plot.Axis = {
    font: FONT,
    stroke: () => themeColour("muted"),
    grid: { stroke: () => themeColour("rule"), width: 1 },
    ticks: { show: false },
  };
  return {
    padding: [12, 12, 0, 0],
    legend: { show: false },
    cursor: { y: false, points: { show: false }, drag: { x: false, y: false } },
    scales: {
      x: { time: false, range: [curve.from, curve.to] },
      y: isRegister ? {} : { range: (_, least, most) => [Math.min(0, least), most > 0 ? most * 1.08 : 1] },
    },
    axes: [
      {
        ...axis,
        size: 30,
        splits: (plot) => ticks(plot).map(({ time }) => time),
        values: (plot) => ticks(plot).map(({ label }) => label),
      },
      {
        ...axis,
        // The browser's locale might write a decimal comma, next to tables that have a point.
        values: (_, splits) => splits.map((split) => String(Number(split.toPrecision(12)))),
        size: (_, labels) => 16 + PIXELS_PER_DIGIT * Math.max(2, ...(labels ?? []).map(({ length }) => length)),
      },
    ],
    series: [
      {},
      {
        stroke: line,
        width: isDense ? 1 : 1.75,
        fill: isRegister ? undefined : () => themeColour("area"),
        points: { show: isRegister, size: isDense ? 2 : 5, width: 0, fill: line },
      },
    ],
    hooks: {
      drawAxes: [(plot) => drawAwaited(plot, curve), (plot) => drawGaps(plot, curve)],
      draw: [(plot) => drawCorrections(plot, curve)],
      setCursor: [point],
    },
  };
}
