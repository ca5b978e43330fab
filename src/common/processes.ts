import { constants, setPriority } from "node:os";

/** For a child process that must not slow down intake. */
export function lowerPriority(pid: number): void {
  try {
    setPriority(pid, constants.priority.PRIORITY_BELOW_NORMAL);
  } catch {
    // A sandbox may forbid it. The process then competes with intake, but still does not block it.
  }
}
