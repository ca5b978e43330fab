import { writeAll } from "../../common/output.js";
import { count } from "../../common/text.js";
import { startDemo } from "../../demo/demo.js";
import { Export } from "../../export/export.js";
import { gaps } from "../../reports/gaps.js";
import { history } from "../../reports/history.js";
import { status } from "../../reports/status.js";
import { remark } from "../print.js";
import { contextFor } from "../reading.js";

const LINES_SHOWN = 4;

export async function run({ once }: { once?: boolean }): Promise<void> {
  const stopped = new Promise((resolve) => process.on("SIGTERM", resolve).on("SIGINT", resolve).on("SIGHUP", resolve));
  remark("Starting a broker and the daemon on this machine, and publishing a few weeks of sample values ...");
  const demo = await startDemo();
  try {
    await printResult(demo.configFile);
    if (!once) {
      remark("", `The status page is at ${demo.url}`);
      remark(`Try a command in another terminal:  npx messwertd gaps --config ${demo.configFile}`);
      remark("Ctrl-C ends the demo and deletes its data.");
      await stopped;
    }
  } finally {
    await demo.stop();
  }
  process.exit(0);
}

async function printResult(config: string): Promise<void> {
  const context = await contextFor({ config });
  const { totals } = status(context, undefined);
  const versions = [...history(context, { changed: true })];
  const corrected = new Set(versions.map(({ malo, timestamp }) => malo + timestamp)).size;
  remark(
    "",
    `${count(totals.messages, "message")}, with duplicates among them, became ${count(totals.values, "value")} in ${count(totals.series, "series")}.`,
  );
  remark(
    `Found: ${count(corrected, "corrected value")}, ${count([...gaps(context, {})].length, "gap")}, ${count(totals.held, "held value")}, ${count(totals.rejects, "reject")}, ${count(totals.unmapped, "unmapped source")}.`,
  );
  const [first, second] = versions;
  if (first && second) {
    remark("", `From messwertd export; the first value came as ${first.value} and was corrected to ${second.value}:`);
    const to = new Date(Date.parse(first.timestamp) + LINES_SHOWN * 900_000).toISOString();
    await writeAll(
      process.stdout,
      new Export(context, { malo: [first.malo], from: first.timestamp, to }, remark).lines(),
    );
  }
  context.store.close();
}
