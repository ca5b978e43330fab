const pending = [];

/** Registers something to undo when the test, the benchmark or the torture run ends. */
export function onCleanup(undo) {
  pending.push(undo);
}

/** Undoes, newest first, all that was registered, or only what `work` registers. */
export async function cleanUp(work = undefined) {
  const kept = work ? pending.length : 0;
  try {
    return await work?.();
  } finally {
    while (pending.length > kept) await pending.pop()();
  }
}
