import { statSync } from "node:fs";
import { basename } from "node:path";
import { Calendar } from "../../common/calendar.js";
import { codeOf, describeError, EXIT_FAILURE, Failure, UsageError } from "../../common/errors.js";
import { count, thousands } from "../../common/text.js";
import { formatInstant, toSeconds } from "../../common/time.js";
import { loadConfig } from "../../config/load.js";
import * as read from "../../config/readers.js";
import type { Config } from "../../config/types.js";
import type { FileOptions, FileReading } from "../../enter/file-reading.js";
import { commitImport, compareWithStore, undoImport } from "../../enter/import.js";
import { readFile } from "../../enter/read-file.js";
import { type StagedSeries, Staging } from "../../enter/staging.js";
import { Targets } from "../../enter/targets.js";
import { FILLS_ONLY, IMPORTED } from "../../mapping/flags.js";
import { openContext } from "../../reports/context.js";
import { countHeld } from "../../reports/held.js";
import { type MeterFilters, parseCount, selectedMalos } from "../../reports/selection.js";
import { MARK } from "../../store/blocks.js";
import type { ImportCounts } from "../../store/imports.js";
import { Store } from "../../store/store.js";
import { note, onlyMeter, readFlag } from "../flags.js";
import { type CommonOptions, print, printJson, printRows, remark } from "../print.js";
import { progressReporter } from "../progress.js";
import { localTime } from "../reading.js";
import { openForValues, replayHost } from "../writing.js";

type Options = CommonOptions &
  MeterFilters &
  Partial<Record<Exclude<keyof FileOptions, "malos" | "meter"> | "note" | "undo", string>> & {
    replace?: boolean;
    dryRun?: boolean;
  };

const SERIES_SHOWN = 20;

export async function run(options: Options, files: string[]): Promise<void> {
  const config = loadConfig(options.config);
  if ((options.undo === undefined) === (files.length === 0))
    throw new UsageError("name the files to import, or give --undo");
  if (options.undo !== undefined) return undo(config, options);
  const given = fileOptions(config, options);
  readFlag("note", options.note, note);
  const exists = Boolean(statSync(config.store, { throwIfNoEntry: false })?.size);
  let store: Store | undefined;
  if (exists)
    store = options.dryRun ? (await openContext(config, undefined, remark)).store : await openForValues(config);
  // A file that is refused must not leave an empty store behind.
  const writable = async (): Promise<Store> => {
    Store.touch(config.store);
    store ??= await openForValues(config);
    return store;
  };
  for (const file of files) {
    const reading: FileReading = {
      options: given,
      calendar: Calendar.of(config.timezone),
      now: toSeconds(Date.now()),
      targets: new Targets(config.feeds, store),
      staging: new Staging(),
      marks: IMPORTED | (options.replace ? 0 : FILLS_ONLY),
      facts: [],
    };
    try {
      await importFile(file, reading, config, options, store, writable);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      remark(`${error.message}. Nothing of this file was stored.`);
      process.exitCode = EXIT_FAILURE;
    } finally {
      reading.staging.close();
    }
  }
  store?.close();
}

/** Of one file, before anything of it was stored. The other files are still read. */
class Refusal extends Error {}

async function importFile(
  file: string,
  reading: FileReading,
  config: Config,
  options: Options,
  store: Store | undefined,
  writable: () => Promise<Store>,
): Promise<void> {
  const { staging, facts } = reading;
  const report = progressReporter();
  const all = await readFile(file, reading, (done, total) => report(`reading ${file}:`, done, total, "byte")).catch(
    (error) => {
      const isOfFile = error instanceof Failure ? !(error instanceof UsageError) : codeOf(error).startsWith("E");
      throw isOfFile ? new Refusal(describeError(Object.assign(error, { path: file }))) : error;
    },
  );
  const skips = [...staging.skipped].map(([reason, rows]) => `${thousands(rows)} ${reason}`).join(", ");
  if (all.length === 0) throw new Refusal(`${file}: has no value to import${skips && ` (skipped: ${skips})`}`);
  const series = all.map((staged) => {
    const { malo, obis, kind, mapping } = staged.target;
    const [from, to] = [formatInstant(staged.span.from), formatInstant(staged.span.to)];
    const kwh = kind === "messwert" ? staged.kwh : null;
    const meter = staged.target.meter ?? mapping?.meter ?? null;
    return { malo, meter, obis, kind, from, to, kwh, ...compareWithStore(store, staging, staged) };
  });
  const counts: ImportCounts = { new: 0, equal: 0, different: 0, skipped: 0 };
  for (const one of series)
    for (const outcome of ["new", "equal", "different"] as const) counts[outcome] += one[outcome];
  for (const rows of staging.skipped.values()) counts.skipped += rows;
  const details = {
    file: basename(file),
    note: options.note ?? null,
    replace: options.replace === true,
    malos: new Set(series.map(({ malo }) => malo)).size,
    from: series.map(({ from }) => from).sort()[0] as string,
    to: series
      .map(({ to }) => to)
      .sort()
      .at(-1) as string,
    ...counts,
  };
  const id = options.dryRun
    ? null
    : await commitImport(await writable(), config.feeds, staging, all, details, replayHost());
  if (options.json) return printJson([{ import: id, ...details, read_as: facts, series }]);
  await print(`${file}: ${facts.join(", ")}`);
  await printRows(series.slice(0, SERIES_SHOWN), false, {
    MALO: (one) => one.malo,
    METER: (one) => one.meter,
    OBIS: (one) => one.obis,
    FROM: (one) => localTime(reading, one.from),
    TO: (one) => localTime(reading, one.to),
    KWH: (one) => one.kwh ?? "register",
    NEW: (one) => one.new,
    EQUAL: (one) => one.equal,
    DIFFERENT: (one) => one.different,
  });
  const fate =
    counts.different === 0 ? "" : options.replace ? " (replaced)" : " (not stored; --replace takes the file's)";
  await print(
    ...(series.length > SERIES_SHOWN ? [`and ${thousands(series.length - SERIES_SHOWN)} more; --json lists all`] : []),
    `${thousands(counts.new)} new, ${thousands(counts.equal)} equal, ${thousands(counts.different)} different${fate}, ${thousands(counts.skipped)} skipped${skips && ` (${skips})`}`,
    id === null
      ? "A dry run; nothing was stored."
      : `This is import ${id}; messwertd import --undo ${id} takes it back.`,
  );
  const held = id === null ? 0 : heldAmong(await writable(), all);
  if (held > 0)
    remark(
      `${count(held, "value")} of that time may be wrong, and ${held === 1 ? "is" : "are"} held; messwertd held says why.`,
    );
}

function heldAmong(store: Store, all: StagedSeries[]): number {
  const marked = new Set(store.blocks.malosMarked(MARK.held));
  return all.reduce((sum, { target, span }) => {
    const series = marked.has(target.malo) && store.series.find(target);
    return sum + (series ? countHeld(store, series, span) : 0);
  }, 0);
}

async function undo(config: Config, options: Options): Promise<void> {
  if (options.dryRun) throw new UsageError("--undo has no dry run");
  const id = parseCount("undo", options.undo, 1, 1e9) as number;
  const store = await openForValues(config);
  const malos = await undoImport(store, config.feeds, id, replayHost());
  store.close();
  await print(`Import ${id} is undone, for ${count(malos, "MaLo")}.`);
}

function fileOptions(config: Config, options: Options): FileOptions {
  return {
    malos: selectedMalos(config, options),
    meter: onlyMeter(options),
    obis: readFlag("obis", options.obis, read.obis)?.code,
    column: options.column,
    unit: readFlag("unit", options.unit, read.unit),
    stamped: readFlag("stamped", options.stamped, read.oneOf(["start", "end"] as const)),
    factor: readFlag("factor", options.factor, read.factor),
    status: readFlag("status", options.status, read.status),
    decimal: readFlag("decimal", options.decimal, read.oneOf(["comma", "point"] as const)),
    encoding: options.encoding,
  };
}
