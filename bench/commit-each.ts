import Sqlite from "better-sqlite3";
import mqtt from "mqtt";

// The obvious safe consumer, for comparison: one synced commit for each message, then its ack.

const [url, file] = process.argv.slice(2);
const db = new Sqlite(file);
db.exec("PRAGMA synchronous = FULL");
const upsert = db.prepare("INSERT OR REPLACE INTO readings VALUES (?, ?, ?, ?)");
const client = mqtt.connect(url, { clientId: "commit-each", clean: false });
client.on("message", (topic, payload) => {
  const [, point, direction] = topic.split("/");
  const { ts, val } = JSON.parse(payload);
  upsert.run(point, direction, ts, val);
});
client.subscribe("energiedaten/#", { qos: 1 });
