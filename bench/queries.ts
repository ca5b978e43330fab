import { once } from "node:events";
import { copyFileSync, rmSync } from "node:fs";
import { get } from "node:http";
import { iso, malo, range } from "../test/support/basics.js";
import { startScriptedBroker } from "../test/support/brokers.js";
import { alternate, check, seconds } from "./measure.js";
import { timeCommand } from "./process.js";

/** Times every command and every route on one store. */
export async function timeQueries(fleet, app, runs) {
  const ago = (days) => iso(fleet.today - days * 86_400);
  const meter = malo(fleet.size >> 1);
  const month = ["--from", ago(30), "--to", ago(0)];
  const command =
    (...args) =>
    () =>
      timeCommand(app, ...args);
  // A cursor at today's head, without exporting everything to get there.
  const [{ id }] = app.sql("SELECT value ->> '$' AS id FROM meta WHERE key = 'store_id'");
  const sequence = app.journalled();
  const filters = { kind: "messwert", obis: null, malo: null };
  app.write(
    "start",
    JSON.stringify({ store: id, sequence, received_at: app.opened.journal.message(sequence).receivedAt, filters }),
  );
  const quarters = Math.floor((fleet.today - app.sql("SELECT min(start) AS first FROM blocks")[0].first) / 900);
  app.sendAll(
    fleet.enerchart(
      range(1000).map((i) => ({ ...fleet.reading(i % fleet.size, -1 - fleet.random(quarters)), wh: 300_000 + i })),
    ),
  );

  app.write("restored.yaml", "store: restored.db");
  await app.run("export", "--malo", meter, "--output", "meter.jsonl");

  const [before, yesterday] = [
    iso(Math.ceil(Date.now() / 1000)),
    ["--malo", meter, "--at", ago(1), "--reason", "test"],
  ];
  const commands = await alternate(runs, {
    "--version": command("--version"),
    "check (loads the config)": command("check"),
    "export: one MaLo's month": command("export", "--malo", meter, ...month),
    "export: 1,000 changes by cursor": () => {
      copyFileSync(app.path("start"), app.path("cursor"));
      return command("export", "--cursor-file", "cursor")();
    },
    "gaps: yesterday": command("gaps", "--from", "yesterday", "--to", "today"),
    status: command("status"),
    "history: one MaLo's month": command("history", "--malo", meter, "--from", ago(30)),
    "validate: all of one MaLo": command("validate", "meter.jsonl"),
    "totals: the last 30 days": command("totals", ...month),
    "totals: the same, --as-of": command("totals", ...month, "--as-of", before),
    "totals: the same, --changed-since": command("totals", ...month, "--changed-since", before),
    "export: one MaLo's month, --as-of": command("export", "--malo", meter, ...month, "--as-of", before),
    "set: one value": command("set", ...yesterday, "--value", "1"),
    "withdraw: one value": command("withdraw", ...yesterday),
    held: command("held"),
    rejects: command("rejects"),
    unmapped: command("unmapped"),
    "gaps: all time": command("gaps"),
  });
  const whole = await alternate(1, {
    "export: everything": command("export", "--output", "/dev/null"),
    "export: everything, with --fill": command("export", "--fill", "--output", "/dev/null"),
    "export: everything, by a new cursor": command("export", "--cursor-file", "new-cursor", "--output", "/dev/null"),
    "totals: everything, by month": command("totals", "--from", ago(quarters / 96), "--to", ago(0), "--by", "month"),
    "import: all of one MaLo again": command("import", "meter.jsonl"),
    imports: command("imports"),
    "replay --all: one MaLo": command("replay", "--all", "--malo", meter),
    verify: command("verify"),
    backup: command("backup", "backup.db"),
    restore: command("restore", "backup.db", "--config", "restored.yaml"),
  });
  for (const file of ["backup.db", "restored.db"]) rmSync(app.path(file));

  app.configure({ broker: { url: (await startScriptedBroker()).url }, http: { address: "127.0.0.1:0" } });
  const daemon = await app.start();
  const route = (path) => () => seconds(() => download(daemon, path));
  const curve = (days) => route(`/api/curve?malo=${meter}&from=${ago(days)}&to=${ago(0)}`);
  const routes = await alternate(runs, {
    "/metrics": route("/metrics"),
    "/api/status": route("/api/status"),
    "/api/completeness": route("/api/completeness"),
    "/api/curve: a day": curve(1),
    "/api/curve: a year": curve(365),
    "/api/history: one MaLo's corrections": route(`/api/history?malo=${meter}&changed=true`),
    "/api/gaps: yesterday": route("/api/gaps?from=yesterday&to=today"),
    "/api/totals: the last 30 days": route(`/api/totals?from=${ago(30)}&to=${ago(0)}`),
    "/api/held": route("/api/held"),
    "/api/rejects": route("/api/rejects?limit=100"),
    "/api/unmapped": route("/api/unmapped?limit=100"),
    "/api/export: all of one MaLo": route(`/api/export?malo=${meter}`),
  });
  await daemon.stop();
  const feed = fleet.feed();
  app.configure({ feeds: [{ ...feed, mappings: feed.mappings.filter((mapping) => mapping.malo !== meter) }] });
  app.opened.close();
  const last = await alternate(1, {
    rebuild: command("rebuild"),
    "erase: one MaLo": command("erase", "--malo", meter, "--apply"),
  });
  return { ...commands, ...whole, ...routes, ...last };
}

async function download(daemon, path) {
  const [response] = await once(get(`http://${daemon.addresses.http}${path}`), "response");
  check(path, response.statusCode, 200);
  await once(response.resume(), "end");
}
