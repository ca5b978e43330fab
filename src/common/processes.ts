import { constants, setPriority } from "node:os";

/** For a child process that must not slow down intake. */
export function lowerPriority(pid: number): void {
  try {
    setPriority(pid, constants.priority.PRIORITY_BELOW_NORMAL);
  } catch {
    // A sandbox may forbid it. The process then competes with intake, but still does not block it.
  }
}

/** For a child process that needs none of the daemon's secrets. SQLite finds its folder for scratch stores by these. */
export function bareEnvironment(): NodeJS.ProcessEnv {
  const { TMPDIR, SQLITE_TMPDIR } = process.env;
  return { TMPDIR, SQLITE_TMPDIR };
}
