import { createWriteStream, fstatSync, fsyncSync, statSync } from "node:fs";
import { resolve } from "node:path";
import { finished } from "node:stream/promises";
import { codeOf, Failure, UsageError } from "../../common/errors.js";
import { realPath, replaceFile } from "../../common/files.js";
import { keepHeapSmall } from "../../common/heap.js";
import { writeAll } from "../../common/output.js";
import { followCursor } from "../../export/cursor.js";
import { Export, type ExportRequest } from "../../export/export.js";
import type { Context } from "../../reports/context.js";
import { isBackup } from "../../store/backup.js";
import { type CommonOptions, remark } from "../print.js";
import { contextFor } from "../reading.js";

type Options = CommonOptions & ExportRequest & { cursorFile?: string; output?: string };

export async function run(options: Options): Promise<void> {
  keepHeapSmall();
  const { cursorFile, output } = options;
  if (cursorFile !== undefined && (options.from !== undefined || options.to !== undefined || options.fill)) {
    throw new UsageError("--cursor-file gives every change, so it does not go with --from, --to or --fill");
  }
  const context = await contextFor(options);
  if (output !== undefined) refuseToOverwrite(context, output, cursorFile);
  const checked = new Export(context, options, remark);
  if (options.format === undefined && /\.csv$/i.test(output ?? ""))
    remark(`${output} gets JSON lines; for CSV, add --format csv`);
  if (cursorFile === undefined) return deliver(checked.chunks(), output);
  await followCursor(cursorFile, context.store, checked.selection, async (since) => {
    try {
      await deliver(checked.chunks(since), output);
    } catch (error) {
      throw codeOf(error) === "EPIPE"
        ? new Failure("the reader left before the end, so the cursor was not advanced")
        : error;
    }
    // After a power cut, the cursor must not be ahead of the lines.
    if ((output ?? "-") === "-" && fstatSync(1).isFile()) fsyncSync(1);
  });
}

async function deliver(chunks: Iterable<Buffer>, output: string | undefined): Promise<void> {
  if (output === undefined || output === "-") return writeAll(process.stdout, chunks);
  const writeTo = async (path: string): Promise<void> => {
    const file = createWriteStream(path);
    await writeAll(file, chunks);
    await finished(file.end());
  };
  // A device or a named pipe must be written to, not replaced.
  return statSync(output, { throwIfNoEntry: false })?.isFile() === false
    ? writeTo(output)
    : replaceFile(output, writeTo);
}

function refuseToOverwrite({ config }: Context, output: string, cursorFile: string | undefined): void {
  const real = (path: string): string => realPath(resolve(path));
  const precious = ["", "-wal", "-shm", ".lock"].map((suffix) => real(config.store) + suffix);
  if ([...precious, real(config.file), cursorFile && real(cursorFile)].includes(real(output)) || isBackup(output)) {
    throw new UsageError(`output: ${output} is the store, a backup, the config or the cursor file; name another file`);
  }
}
