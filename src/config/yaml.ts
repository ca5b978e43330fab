import { EVENT_ID, type Event, getScalarValue, parseEvents, SCALAR_STYLE, YAMLException } from "js-yaml";
import type { Problems } from "./problems.js";
import type { Table, Tree } from "./tree.js";

/** By what the text holds; the last fits any. */
const REMEDIES: [string, string][] = [
  ["\0", "save the file as UTF-8"],
  ["\u00a0", "the file has no-break spaces, as text copied from a web page does; replace them with plain ones"],
  ["", "here or just above, indent with spaces, put a space after a key's colon, and quote a value with : # { }"],
];

/** Returns undefined after reporting why the text is not one YAML document of keys and values. */
export function parseYaml(text: string, file: string, problems: Problems): Table | undefined {
  let events: Event[];
  try {
    events = parseEvents(text, {});
  } catch (error) {
    if (!(error instanceof YAMLException)) throw error;
    // The reason alone: the library's excerpt of the file could show a password.
    const remedy = REMEDIES.find(([sign]) => text.includes(sign))?.[1];
    problems.add({ file, line: (error.mark?.line ?? 0) + 1 }, `not valid YAML (${error.reason}); ${remedy}`);
    return undefined;
  }
  const documents = new TreeBuilder(text, events, (line, message) => problems.add({ file, line }, message)).documents();
  const [root, second] = documents.filter((tree) => tree.kind !== "scalar" || tree.text);
  if (second) problems.add({ file, line: second.line }, "a second YAML document starts here; remove the --- line");
  if (root?.kind === "table") return root;
  problems.add({ file, line: root?.line ?? 1 }, "expected lines of the form key: value");
  return undefined;
}

class TreeBuilder {
  private at = 0;
  private line = 1;
  private scanned = 0;
  private readonly anchors = new Map<string, Tree>();

  constructor(
    private readonly text: string,
    private readonly events: Event[],
    private readonly report: (line: number, message: string) => void,
  ) {}

  documents(): Tree[] {
    const documents: Tree[] = [];
    while (this.events[this.at++]?.type === EVENT_ID.DOCUMENT) while (!this.closes()) documents.push(this.node());
    return documents;
  }

  private closes(): boolean {
    const closes = this.events[this.at]?.type === EVENT_ID.POP;
    if (closes) this.at++;
    return closes;
  }

  /** Events come in the order of the text, so each line break is counted once. */
  private lineAt(offset: number): number {
    for (; this.scanned < offset; this.scanned++) {
      const code = this.text.charCodeAt(this.scanned);
      if (code === 10 || (code === 13 && this.text.charCodeAt(this.scanned + 1) !== 10)) this.line++;
    }
    return this.line;
  }

  private node(): Tree {
    const event = this.events[this.at++] as Exclude<Event, { type: typeof EVENT_ID.POP | typeof EVENT_ID.DOCUMENT }>;
    const anchor = event.anchorStart < 0 ? undefined : this.text.slice(event.anchorStart, event.anchorEnd);
    if (event.type === EVENT_ID.ALIAS) {
      const line = this.lineAt(event.anchorStart);
      const target = this.anchors.get(anchor as string);
      if (!target) this.report(line, "no anchor above has this name; put a value that starts with * in quotes");
      return target ? { ...target } : { kind: "scalar", line, text: null };
    }
    let tree: Tree;
    if (event.type === EVENT_ID.SCALAR) {
      const text = getScalarValue(this.text, event);
      const isNull = event.style === SCALAR_STYLE.PLAIN && /^(~|null|Null|NULL)$/.test(text);
      tree = { kind: "scalar", line: this.lineAt(event.valueStart), text: isNull ? null : text };
    } else if (event.type === EVENT_ID.SEQUENCE) {
      tree = { kind: "list", line: this.lineAt(event.start), items: [] };
      while (!this.closes()) tree.items.push(this.node());
    } else {
      tree = this.table(this.lineAt(event.start));
    }
    if (anchor !== undefined) this.anchors.set(anchor, tree);
    return tree;
  }

  private table(line: number): Table {
    const entries = new Map<string, Tree>();
    const merged: Tree[] = [];
    while (!this.closes()) {
      const key = this.node();
      const value = this.node();
      value.line = key.line;
      if (key.kind !== "scalar" || key.text === null) this.report(key.line, "a key must be plain text");
      else if (key.text === "<<") merged.push(...(value.kind === "list" ? value.items : [value]));
      else if (entries.has(key.text))
        this.report(key.line, `${key.text} is already set on line ${entries.get(key.text)?.line}; keep one`);
      else entries.set(key.text, value);
    }
    for (const source of merged) {
      if (source.kind !== "table") this.report(source.line, "<< needs an alias of keys and values");
      else for (const [key, value] of source.entries) if (!entries.has(key)) entries.set(key, value);
    }
    return { kind: "table", line, entries };
  }
}
