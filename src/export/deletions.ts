import { appendFileSync } from "node:fs";
import { replaceFile } from "../common/files.js";
import { count } from "../common/text.js";
import type { Deletion } from "./changes.js";

const GATHERED_CHARACTERS = 64 * 1024;

/** Runs an export, and lists its deletions in a file that appears when both are complete. Without one, it tells of them. */
export async function withDeletions(
  file: string | undefined,
  note: (text: string) => void,
  deliver: (onDeletion: (deletion: Deletion) => void) => Promise<void>,
): Promise<void> {
  if (file !== undefined)
    return replaceFile(file, async (draft) => {
      let lines = "";
      await deliver((deletion) => {
        lines += `${JSON.stringify(deletion)}\n`;
        if (lines.length < GATHERED_CHARACTERS) return;
        appendFileSync(draft, lines);
        lines = "";
      });
      appendFileSync(draft, lines);
    });
  let [deletions, first] = [0, ""];
  await deliver(({ malo, kind, timestamp }) => {
    if (deletions++ === 0)
      first = `the ${kind === "messwert" ? "Messwert" : "register reading"} of ${malo} at ${timestamp}`;
  });
  if (deletions === 0) return;
  const rows = count(deletions, "row no longer belongs to its MaLo", "rows no longer belong to their MaLo");
  note(
    `withdrawn: ${rows}, and must be deleted rather than estimated; the first is ${first}. --deletions FILE lists such rows.`,
  );
}
