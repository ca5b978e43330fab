import { delivery, record, webhookFeed } from "./feeds.js";
import { OfflineApp } from "./offline-app.js";

/** A running daemon with the API. Its one value was 1 at the first time, and corrected to 3 at the second. */
export async function startCorrectedApp(sentAt, correctedAt) {
  const app = new OfflineApp([webhookFeed()], {
    broker: undefined,
    listen: undefined,
    http: { address: "127.0.0.1:0" },
  });
  const send = (now, kwh) => {
    app.now = now;
    app.send({ topic: "/hook", input: "webhook", feed: "push", payload: delivery([record(0, kwh)]) });
  };
  send(sentAt, 1);
  send(correctedAt, 3);
  return { app, daemon: await app.start() };
}
