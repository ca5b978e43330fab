import { EXIT_FAILURE, Failure, MEND } from "../../common/errors.js";
import { count } from "../../common/text.js";
import { loadStorePath } from "../../config/load.js";
import { verify } from "../../store/backup.js";
import { type CommonOptions, printRows, remark } from "../print.js";

export async function run(options: CommonOptions, file: string | undefined): Promise<void> {
  const path = file ?? loadStorePath(options.config);
  const found = verify(path).map(({ part, malo }) => ({ part, malo: malo ?? null }));
  // Set first, so that it also holds if the reader closes the pipe early.
  if (found.length > 0) process.exitCode = EXIT_FAILURE;
  await printRows(found, options.json, { DAMAGED: ({ part }) => part });
  if (found.length > 0)
    throw new Failure(
      `${path} is damaged in ${count(found.length, "place")}; ${file ? "if it is a backup, make a new one" : MEND}`,
    );
  remark(`${path} is sound.`);
}
