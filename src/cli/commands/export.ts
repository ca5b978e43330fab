import { closeSync, existsSync, fstatSync, fsyncSync, openSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { isatty } from "node:tty";
import { codeOf, Failure, UsageError } from "../../common/errors.js";
import { realPath, replaceFile } from "../../common/files.js";
import { keepHeapSmall } from "../../common/heap.js";
import { STDOUT, writeBehind } from "../../common/output.js";
import { followCursor, hasCursor } from "../../export/cursor.js";
import { withDeletions } from "../../export/deletions.js";
import { Export, type ExportRequest } from "../../export/export.js";
import type { Context } from "../../reports/context.js";
import { isBackup } from "../../store/backup.js";
import { type CommonOptions, remark } from "../print.js";
import { contextFor } from "../reading.js";

type Options = CommonOptions & ExportRequest & { cursorFile?: string; output?: string; deletions?: string };

export async function run(options: Options): Promise<void> {
  keepHeapSmall();
  const { cursorFile, output = "-", deletions } = options;
  if (cursorFile !== undefined && (options.from ?? options.to ?? options.fill ?? options.asOf) !== undefined)
    throw new UsageError("--cursor-file gives every change, so it does not go with --from, --to, --fill or --as-of");
  if (cursorFile === undefined && deletions !== undefined)
    throw new UsageError("--deletions lists what has gone since a cursor, so it needs --cursor-file");
  const context = await contextFor(options);
  if (output !== "-") refuseToOverwrite(context, "output", output, [cursorFile]);
  if (deletions !== undefined) refuseToOverwrite(context, "deletions", deletions, [cursorFile, output]);
  const checked = new Export(context, { ...options, hasCursor: hasCursor(cursorFile) }, remark);
  const [, named] = /\.(csv|parquet)$/.exec(output.toLowerCase()) ?? [];
  if (options.format === undefined && named)
    remark(`${output} gets JSON lines; for that format, add --format ${named}`);
  if (/parquet|proto/.test(checked.format) && output === "-" && isatty(STDOUT))
    throw new UsageError(`${checked.format} is no text for a terminal; add --output FILE`);
  if (cursorFile === undefined) return deliver(await checked.chunks(), output);
  // A first run gives everything, so it may replace anything.
  if (existsSync(cursorFile)) for (const file of [output, deletions ?? "-"]) refuseUnreadChanges(file);
  await followCursor(cursorFile, context.store, checked.selection, async (since) => {
    try {
      await withDeletions(deletions, remark, async (onDeletion) =>
        deliver(await checked.chunks(since && { since, onDeletion }), output),
      );
    } catch (error) {
      throw codeOf(error) === "EPIPE"
        ? new Failure("the reader left before the end, so the cursor was not advanced")
        : error;
    }
    // After a power cut, the cursor must not be ahead of the lines.
    if (output === "-" && fstatSync(STDOUT).isFile()) fsyncSync(STDOUT);
  });
}

async function deliver(chunks: Iterable<Buffer>, output: string): Promise<void> {
  if (output === "-") return writeBehind(STDOUT, chunks);
  const writeTo = (path: string): Promise<void> => {
    const file = openSync(path, "w");
    return writeBehind(file, chunks).finally(() => closeSync(file));
  };
  // A device or a named pipe must be written to, not replaced.
  return statSync(output, { throwIfNoEntry: false })?.isFile() === false
    ? writeTo(output)
    : replaceFile(output, writeTo);
}

function refuseToOverwrite({ config }: Context, flag: string, file: string, others: (string | undefined)[]): void {
  if (flag === "deletions" && (file === "-" || statSync(file, { throwIfNoEntry: false })?.isFile() === false))
    throw new UsageError(`${flag}: ${file} is not a plain file, which it must be to appear only when complete`);
  const real = (path: string): string => realPath(resolve(path));
  const precious = ["", "-wal", "-shm", ".lock"].map((suffix) => real(config.store) + suffix);
  if (
    [...precious, real(config.file), ...others.map((other) => other && real(other))].includes(real(file)) ||
    isBackup(file)
  ) {
    throw new UsageError(
      `${flag}: ${file} is the store, a backup, the config or another flag's file; name another file`,
    );
  }
}

function refuseUnreadChanges(file: string): void {
  const found = file === "-" ? undefined : statSync(file, { throwIfNoEntry: false });
  if (found?.isFile() && found.size > 0)
    throw new Failure(
      `${file} may hold changes that the cursor will not give again; remove it once it has been read, or name a new file`,
    );
}
