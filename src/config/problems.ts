import { EXIT_CONFIG, Failure } from "../common/errors.js";
import { require } from "../common/package.js";
import { compareText, printable } from "../common/text.js";

export interface Place {
  file: string;
  line: number;
}

/** Thrown by a reader of one value; the section it came from adds the place. */
export class Invalid extends Error {}

/** Collects what is wrong with a config, so that all of it can be listed at once. */
export class Problems {
  private readonly found: (Place & { message: string })[] = [];

  get count(): number {
    return this.found.length;
  }

  add({ file, line }: Place, message: string): void {
    this.found.push({ file, line, message });
  }

  throwIfAny(): void {
    if (this.found.length === 0) return;
    this.found.sort((a, b) => compareText(a.file, b.file) || a.line - b.line);
    const lines = this.found.map((problem) => printable(`${formatPlace(problem)}: ${problem.message}`));
    throw new Failure([...new Set(lines)].join("\n"), EXIT_CONFIG);
  }
}

export function formatPlace({ file, line }: Place): string {
  return `${file}:${line}`;
}

export function suggest(written: string, valid: readonly string[], otherwise = ""): string {
  const { distance }: typeof import("fastest-levenshtein") = require("fastest-levenshtein");
  const costs = valid.map((name) => distance(written.toLowerCase().slice(0, 100), name));
  const least = Math.min(...costs);
  const nearest = `did you mean ${valid[costs.indexOf(least)]}?`;
  return least <= 2 ? nearest : `${nearest} Valid here: ${valid.join(", ")}${otherwise && `; ${otherwise}`}`;
}
