import { setFlagsFromString } from "node:v8";

/**
 * V8 sizes its heap by the machine, and on a large one lets garbage pile up to several times what is alive. This takes
 * about a third off the peak memory of intake. With less inlining, its compiler also takes less time from the broker.
 */
export function keepHeapSmall(): void {
  setFlagsFromString("--heap-growing-percent=15");
  setFlagsFromString("--semi-space-growth-factor=1");
  setFlagsFromString("--max-inlined-bytecode-size-cumulative=200");
}
