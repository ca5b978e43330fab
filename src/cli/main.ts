import type { Command } from "commander";
import { codeOf, describeError, EXIT_FAILURE, EXIT_USAGE, Failure, UsageError } from "../common/errors.js";
import { packageVersion, require } from "../common/package.js";
import { printable } from "../common/text.js";

const commander: typeof import("commander") = require("commander");

const TIME = "a date (midnight in the config's timezone), today, yesterday, or an instant with an offset";
const AS_OF = ["--as-of <time>", "what the command would have given at this time"] as const;
const FAIL = ["--fail", "exit with 1 if there are any"] as const;
const FEED = ["--feed <name>", "only this feed"] as const;
const KIND = ["--kind <kind>", "only messwert or zaehlerstand"] as const;
const KIND_IF_BOTH = ["--kind <kind>", "messwert or zaehlerstand, if the MaLo has both"] as const;
const REASON = ["--reason <text>", "why; history shows it"] as const;

const program = new commander.Command("messwertd")
  .description("Stores smart-meter values from MQTT and webhooks in SQLite, and exports them as canonical JSON lines.")
  .version(packageVersion())
  .option("-c, --config <file>", "the config (default: $MESSWERTD_CONFIG, ./config.yaml, /etc/messwertd/config.yaml)")
  .configureHelp({ showGlobalOptions: true })
  .exitOverride();

/** A command's code is loaded only when it runs, so that none pays for the others' libraries. */
function command(usage: string, description: string): Command {
  const added = program.command(usage).description(description);
  return added.action(async () => {
    const { run } = await import(`./commands/${added.name()}.js`);
    await run(added.optsWithGlobals(), ...added.processedArgs);
  });
}

function withMalos(added: Command): Command {
  const collect = (given: string, earlier: string[] = []): string[] => [...earlier, given];
  return added
    .option("--malo <id>", "only this MaLo; may be repeated", collect)
    .option("--meter <name>", "the MaLos of this metering point number or device; may be repeated", collect);
}

function withSeries(added: Command): Command {
  return withMalos(added)
    .option("--obis <code>", "only this OBIS code", (code: string, earlier: string | undefined) => {
      if (earlier === undefined) return code;
      throw new UsageError("--obis takes one code; leave it out for all, and with export add --all-obis");
    })
    .option("--from <time>", `from this time on: ${TIME}`)
    .option("--to <time>", "up to, but not including, this time");
}

function report(usage: string, description: string): Command {
  return command(usage, description).option("--json", "JSON lines instead of a table");
}

command("run", "run the daemon; SIGHUP reloads its config, and SIGTERM stops it");
command("reload", "have the daemon take the config anew, and fail if it keeps the old one");
command("demo", "try it with no set-up: a broker, the daemon and a sample feed").option(
  "--once",
  "exit after printing the result",
);
command("init [file]", "write a commented config to start from (default: config.yaml)").option(
  "--input <input>",
  "broker (default), or listen for devices that connect straight to messwertd",
);
command("check", "load the config as run does").option("--connect", "also try the broker and the subscriptions");
withSeries(command("export", "write canonical lines, by MaLo and then time"))
  .option("--kind <kind>", "messwert (default) or zaehlerstand")
  .option("--format <format>", "jsonl (default), csv, excel for semicolons and decimal commas, parquet or proto")
  .option("--all-obis", "every series, with the columns obis and meter; for csv, excel and parquet")
  .option(...AS_OF)
  .option("--fill", "add a fehlend row for each gap")
  .option("--cursor-file <file>", "only what changed since this file's cursor, which is then advanced")
  .option("--deletions <file>", "with --cursor-file: list the rows that no longer belong to their MaLo in this file")
  .option("-o, --output <file>", "write to this file, which appears only when it is complete");
withSeries(report("totals", "sum each series over a period, and say whether the sum is complete"))
  .option("--month <month>", "the period, such as 2026-12, in place of --from and --to")
  .option("--by <unit>", "one row for each day, month or year")
  .option(...KIND)
  .option(...AS_OF)
  .option("--changed-since <time>", "only the totals that have changed since then, with the difference")
  .option("--format <format>", "csv, or excel for semicolons and decimal commas")
  .option("--fail", "exit with 1 if any is incomplete");
report("status", "show whether all is well")
  .option("--fail", "exit with 1 if anything needs attention")
  .option("--dismiss <codes...>", "mark these notices as dealt with, such as session_lost or gaps");
withSeries(report("gaps", "list missing quarter hours, and long pauses of registers"))
  .option(...KIND)
  .option(...FAIL);
withSeries(report("held", "list the values that may be wrong, with cause and remedy"))
  .option(...KIND)
  .option(...FAIL);
withSeries(report("history", "show every version of a value, oldest first"))
  .option("--at <time>", "only this timestamp")
  .option(...KIND)
  .option("--changed", "only values that have more than one version");
withMalos(report("rejects", "list what was refused, and why"))
  .option("--summary", "count by cause")
  .option("--from <time>", `received from this time on: ${TIME}`)
  .option("--to <time>", "received before this time")
  .option("--code <code>", "only this reject code")
  .option(...FEED)
  .option("--limit <count>", "only this many of the newest (default: 50 in a table, all as JSON)");
report("unmapped", "list sources that have no mapping")
  .option("--search <text>", "only sources whose topic, device or key has this")
  .option("--csv", "rows to complete and use as mappings_file")
  .option("--make-malos", "with --csv: make up an unused MaLo for each source")
  .option(...FEED);
withMalos(report("replay", "compare the rows of edited MaLos with what journal and config give"))
  .option("--apply", "make the rows equal to that, and reload the daemon")
  .option("--withdraw", "allow withdrawing the rows of a source that has lost all its mappings")
  .option("--all", "also the MaLos whose mappings were not edited");
withMalos(report("import [files...]", "read canonical lines, our own tables or a portal's load profile into the store"))
  .option("--replace", "also replace stored values; without it, only empty places are filled")
  .option("--dry-run", "say what would be stored, and store nothing")
  .option("--note <text>", "a remark for imports and history")
  .option("--undo <number>", "take this import back")
  .option("--obis <code>", "the series that the values belong to")
  .option("--column <column>", "the column of the values: its heading, or its number from 1")
  .option("--unit <unit>", "Wh, kWh or MWh; or W, kW or MW for mean power")
  .option("--stamped <end>", "start or end: which end of its interval a time names")
  .option("--factor <number>", "multiply the values by this")
  .option("--status <status>", "for values whose quality the file does not give in known words")
  .option("--decimal <mark>", "comma or point, if no number in the file tells")
  .option("--encoding <name>", "utf-8 (default), utf-16le or windows-1252");
report("imports", "list past imports");
withMalos(command("set", "put a value right by hand"))
  .requiredOption("--at <time>", "the start of the quarter hour, or the time of the register reading")
  .requiredOption("--value <kwh>", "in kWh; no factor is applied")
  .requiredOption(...REASON)
  .option("--status <status>", "of a Messwert: ersatzwert (default), wahr or vorlaeufig")
  .option("--obis <code>", "the series, if not the exported one")
  .option(...KIND_IF_BOTH);
withSeries(command("withdraw", "turn wrong values into a gap"))
  .option("--at <time>", "one value, in place of --from and --to")
  .requiredOption(...REASON)
  .option(...KIND_IF_BOTH);
withMalos(command("pull", "fetch values from the REST API now, once"))
  .option("--from <time>", `fetch again from this time on: ${TIME}`)
  .option("--to <time>", "up to this time (default: now)")
  .option(...FEED);
command("mirror", "make the tables in PostgreSQL equal to the SQL views")
  .option("--follow", "keep them so")
  .option("--start-over", "copy everything again, and take this store's series from any other store");
command("backup <file>", "write a verified copy of the store, also while the daemon runs");
command("restore <file>", "make a backup the store");
report("verify [file]", "read the whole store, or a backup, and name what is damaged");
command("rebuild", "make a new store from what can be read of a damaged one");
withMalos(report("erase", "show what erasing a customer, or all that is old, would remove"))
  .option("--to <date>", "only what is from before this day")
  .option("--older-than <age>", "only what is older than this, such as 3y, 18m or 90d")
  .option("--apply", "remove it for good");
command("validate [file]", "check canonical JSON lines (default: standard input)").option(
  "--kind <kind>",
  "insist on messwert or zaehlerstand",
);
command("malo <digits>", "check a MaLo ID, or complete ten digits to one");

// Otherwise the last would count, and the answer to half of a question pass for the whole.
for (const option of program.commands.flatMap(({ options }) => options))
  if (option.required && !option.variadic && !option.parseArg)
    option.argParser((given: string, earlier: string | undefined) => {
      if (earlier === undefined) return given;
      throw new UsageError(`${option.long} is given twice, but takes one value`);
    });

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof commander.CommanderError) process.exitCode = error.exitCode === 0 ? 0 : EXIT_USAGE;
  // A reader that has seen enough, as head has, is no failure.
  else if (codeOf(error) !== "EPIPE") {
    const isExpected = error instanceof Failure || codeOf(error) !== "";
    const text = isExpected || !(error instanceof Error) ? describeError(error) : String(error.stack);
    process.stderr.write(`${text.split("\n").map(printable).join("\n")}\n`, () => process.exit());
    process.exitCode = error instanceof Failure ? error.exitCode : EXIT_FAILURE;
  }
}
