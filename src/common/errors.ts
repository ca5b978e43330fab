export const EXIT_FAILURE = 1;
export const EXIT_USAGE = 2;
export const EXIT_CONFIG = 78;

/** An error whose message is written for the user, and is shown without a stack trace. */
export class Failure extends Error {
  constructor(
    message: string,
    readonly exitCode: number = EXIT_FAILURE,
  ) {
    super(message);
  }
}

/** A wrong flag or API parameter. */
export class UsageError extends Failure {
  constructor(message: string) {
    super(message, EXIT_USAGE);
  }
}

export const MEND = "stop the daemon and run messwertd rebuild, or restore a backup";

/** A part of the store is not as it was written. `malo` is given if only that MaLo's values are hit. */
export class Damage extends Error {
  readonly code = "STORE_DAMAGED";

  constructor(
    readonly part: string,
    readonly malo?: string,
  ) {
    super(`the store is damaged in ${part}`);
  }
}

/** The code of the error by which a daemon finds a file of its store removed, replaced or emptied. */
export const FILES_LOST = "STORE_FILES_LOST";

/** Whether a checksum or SQLite has found damage. */
export function isDamage(error: unknown): boolean {
  return codeOf(error) === "STORE_DAMAGED" || codeOf(error).startsWith("SQLITE_CORRUPT");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function codeOf(error: unknown): string {
  return String((error as { code?: unknown } | undefined)?.code ?? "");
}

/** Whether another process holds a lock of SQLite's. */
export function isBusy(error: unknown): boolean {
  return codeOf(error).startsWith("SQLITE_BUSY");
}

const FILE_CAUSES: Record<string, string> = {
  ENOENT: "there is no such file or folder",
  EISDIR: "it is a folder; name a file",
  ENOTDIR: "a part of the path is not a folder",
  EACCES: "this user has no permission; run the command as the file's owner, or choose another place",
  EROFS: "the file system is read-only",
  ENOSPC: "the disk is full",
};

/** Damage, or an error of the file system, in plain words; any other as it is. */
export function describeError(error: unknown): string {
  if (codeOf(error).startsWith("SQLITE_CORRUPT")) return `the store is damaged (${messageOf(error)}); ${MEND}`;
  if (isDamage(error)) return `${messageOf(error)}; ${MEND}`;
  const [cause, { path = "the file" }] = [FILE_CAUSES[codeOf(error)], Object(error) as { path?: string }];
  return cause ? `${path}: ${cause} (${codeOf(error)})` : messageOf(error);
}
