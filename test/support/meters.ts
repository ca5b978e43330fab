import { malo } from "./basics.js";
import { enerchartFeed, topicOf } from "./feeds.js";

/** A feed of one meter, with the default rules for intervals and plausibility. */
export const meter = (fields = {}) =>
  enerchartFeed(0, {
    interval: undefined,
    plausibility: undefined,
    mappings: [{ topic: topicOf(0), malo: malo(0), ...fields }],
  });

export const at = (ts, val) => ({ topic: topicOf(0), payload: `{"val":${val},"ts":${ts}}` });
export const valuesOf = (app, request = {}) => app.rows(request).map((row) => row.value);
export const causesOf = (app) => app.held().map(({ cause, count }) => [cause, count]);
