import { readFileSync } from "node:fs";
import { dirname, isAbsolute, join } from "node:path";
import { messageOf } from "../common/errors.js";
import { clip } from "../common/text.js";
import { Invalid, type Place, type Problems, suggest } from "./problems.js";
import type { Table, Tree } from "./tree.js";

/** The file that a section stands in. */
export interface Source {
  file: string;
  dialect: "yaml" | "csv" | "semicolon csv";
  problems: Problems;
}

export type Reader<T> = (text: string, dialect: Source["dialect"]) => T;

const asText: Reader<string> = (text) => text;

/** One block of keys and values, or one row of a CSV file. Whatever is wrong in it is reported, and reads as absent. */
export class Section {
  /** Without `validKeys`, any key is allowed. */
  constructor(
    private readonly table: Table,
    private readonly path: string,
    readonly source: Source,
    validKeys?: readonly string[],
  ) {
    if (!validKeys) return;
    for (const [key, { line }] of table.entries) {
      if (validKeys.includes(key)) continue;
      // In `password:secret`, with the space missing, the secret is part of the key.
      const name = key.split(/[:=]/)[0] as string;
      const remedy =
        name === key
          ? suggest(name, validKeys, "if it belongs to the block above, indent it")
          : "put a colon and a space between key and value";
      source.problems.add({ file: source.file, line }, `${this.pathOf(clip(name, 60))}: unknown key; ${remedy}`);
    }
  }

  keys(): string[] {
    return [...this.table.entries.keys()];
  }

  has(key: string): boolean {
    return this.node(key) !== undefined;
  }

  hasValue(key: string): boolean {
    const node = this.node(key);
    return node !== undefined && (node.kind !== "scalar" || node.text !== "");
  }

  place(key?: string): Place {
    return {
      file: this.source.file,
      line: (key === undefined ? undefined : this.table.entries.get(key)?.line) ?? this.table.line,
    };
  }

  problem(key: string, message: string): undefined {
    this.source.problems.add(this.place(key), `${this.pathOf(key)}: ${message}`);
    return undefined;
  }

  /** Reports each of these keys that is set. */
  forbid(keys: readonly string[], reason: string): void {
    for (const key of keys) if (this.has(key)) this.problem(key, `${reason}; remove it`);
  }

  text(key: string): string | undefined {
    return this.read(key, asText);
  }

  read<T>(key: string, reader: Reader<T>): T | undefined {
    const node = this.node(key);
    return node && this.readNode(key, node, reader);
  }

  required<T>(key: string, reader: Reader<T>, remedy: string): T | undefined {
    return this.has(key) ? this.read(key, reader) : this.problem(key, `is missing; ${remedy}`);
  }

  requiredText(key: string, remedy: string): string | undefined {
    return this.required(key, asText, remedy);
  }

  /** A list of values, or a single one. */
  texts(key: string, reader = asText): string[] {
    const node = this.node(key);
    const items = node?.kind === "list" ? node.items : node ? [node] : [];
    return items.flatMap((item) => this.readNode(key, item, reader) ?? []);
  }

  section(key: string, validKeys?: readonly string[]): Section | undefined {
    const node = this.node(key);
    if (!node || node.kind === "table") return node && new Section(node, this.pathOf(key), this.source, validKeys);
    return this.problem(
      key,
      `expected indented lines of the form key: value${validKeys ? ` (${validKeys.join(", ")})` : ""}`,
    );
  }

  sections(key: string, validKeys: readonly string[]): Section[] {
    const node = this.node(key);
    if (!node || !this.hasValue(key)) return [];
    if (node.kind !== "list") return this.problem(key, 'expected a list; start each entry with "- "') ?? [];
    return node.items.flatMap((item, index) => {
      const path = `${this.pathOf(key)}[${index}]`;
      if (item.kind === "table") return new Section(item, path, this.source, validKeys);
      this.source.problems.add(
        { file: this.source.file, line: item.line },
        `${path}: expected key: value (${validKeys.join(", ")})`,
      );
      return [];
    });
  }

  /** A path in the config starts at the config file. */
  filePath(key: string): string | undefined {
    return this.read(key, (path) => this.resolve(path));
  }

  filePaths(key: string): string[] {
    return [...new Set(this.texts(key, (path) => this.resolve(path)))];
  }

  fileContent(key: string): string | undefined {
    return this.contentOf(key, this.filePath(key));
  }

  contentOf(key: string, path: string | undefined): string | undefined {
    try {
      return path === undefined ? undefined : readText(path);
    } catch (error) {
      return this.problem(key, `cannot be read (${messageOf(error)}); a relative path starts at the config file`);
    }
  }

  private resolve(path: string): string {
    if (path.startsWith("~/")) throw new Invalid("~ means nothing here; write the whole path");
    return isAbsolute(path) ? path : join(dirname(this.source.file), path);
  }

  private node(key: string): Tree | undefined {
    const node = this.table.entries.get(key);
    return node?.kind === "scalar" && node.text === null ? undefined : node;
  }

  private readNode<T>(key: string, node: Tree, reader: Reader<T>): T | undefined {
    if (node.kind !== "scalar")
      return this.problem(key, "expected a single value; put one that starts with { or [ in quotes");
    try {
      const text = this.source.dialect === "yaml" ? expandVariables(node.text ?? "") : (node.text as string);
      if (text === "") throw new Invalid("is empty; give it a value or remove it");
      if (text.includes("\ufffd"))
        throw new Invalid('has a character that is not UTF-8; save the file as UTF-8 ("CSV UTF-8" in Excel)');
      return reader(text, this.source.dialect);
    } catch (error) {
      if (!(error instanceof Invalid)) throw error;
      return this.problem(key, error.message);
    }
  }

  private pathOf(key: string): string {
    return this.path ? `${this.path}.${key}` : key;
  }
}

export function readText(path: string): string {
  return new TextDecoder().decode(readFileSync(path));
}

function expandVariables(text: string): string {
  if (!text.includes("$")) return text;
  return text.replace(/\$(\$?)\{(\w+)\}/g, (written, escaped: string, name: string) => {
    const value = escaped ? written.slice(1) : process.env[name];
    if (value === undefined)
      throw new Invalid(`the environment variable ${name} is not set; set it, or write $\${${name}} to keep the text`);
    return value;
  });
}
