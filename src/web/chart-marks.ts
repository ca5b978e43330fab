import type uPlot from "uplot";
import { QUARTER_HOUR } from "../common/time.js";
import type { Curve } from "../reports/curve.js";

/** Asked at each drawing, so that the chart follows a change between light and dark. */
export function themeColour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** Hatched bands with a solid cap, wide enough to be seen even if one quarter hour is missing from a year. */
export function drawGaps(plot: uPlot, { gaps }: Curve): void {
  const { ctx, bbox } = plot;
  const bands = new Path2D();
  for (const { from, to } of gaps) {
    const left = plot.valToPos(from, "x", true);
    bands.rect(left, bbox.top, Math.max(plot.valToPos(to, "x", true) - left, 3 * devicePixelRatio), bbox.height);
  }
  const hatching = new Path2D();
  for (let x = bbox.left - bbox.height; x < bbox.left + bbox.width; x += 8 * devicePixelRatio) {
    hatching.moveTo(x, bbox.top + bbox.height);
    hatching.lineTo(x + bbox.height, bbox.top);
  }
  ctx.save();
  ctx.clip(bands);
  ctx.fillStyle = themeColour("error-tint");
  ctx.fill(bands);
  ctx.strokeStyle = themeColour("hatch");
  ctx.lineWidth = devicePixelRatio;
  ctx.stroke(hatching);
  ctx.fillStyle = themeColour("error");
  ctx.fillRect(bbox.left, bbox.top, bbox.width, 5 * devicePixelRatio);
  ctx.restore();
}

/** A plain band, as nothing is wrong yet. */
export function drawAwaited(plot: uPlot, { awaited }: Curve): void {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.fillStyle = themeColour("awaited");
  for (const { from, to } of awaited) {
    const left = plot.valToPos(from, "x", true);
    ctx.fillRect(left, bbox.top, plot.valToPos(to, "x", true) - left, bbox.height);
  }
  ctx.restore();
}

/** Diamonds on the curve, or on the axis for a value that was withdrawn. */
export function drawCorrections(plot: uPlot, { kind, times, values, corrected }: Curve): void {
  const { ctx, bbox } = plot;
  const valueAt = new Map(times.map((time, index) => [time, Number(values[index])]));
  const toMiddle = kind === "messwert" ? QUARTER_HOUR / 2 : 0;
  const radius = 5 * devicePixelRatio;
  let previous = Number.NEGATIVE_INFINITY;
  ctx.save();
  ctx.fillStyle = themeColour("correction");
  ctx.strokeStyle = themeColour("surface");
  ctx.lineWidth = devicePixelRatio;
  for (const time of corrected) {
    const x = plot.valToPos(time + toMiddle, "x", true);
    // Thousands of diamonds on top of each other would hide the curve.
    if (x - previous < radius) continue;
    previous = x;
    const value = valueAt.get(time);
    const y = value === undefined ? bbox.top + bbox.height : plot.valToPos(value, "y", true);
    const diamond = new Path2D(`M${x} ${y - radius}L${x + radius} ${y}L${x} ${y + radius}L${x - radius} ${y}Z`);
    ctx.fill(diamond);
    ctx.stroke(diamond);
  }
  ctx.restore();
}
