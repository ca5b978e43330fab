/** A config file's content with its line numbers. Scalars stay text, so that no MaLo or factor passes through a double. */
export type Tree = Scalar | List | Table;

interface Scalar {
  kind: "scalar";
  line: number;
  /** Null for YAML's `null` and `~`. */
  text: string | null;
}

interface List {
  kind: "list";
  line: number;
  items: Tree[];
}

export interface Table {
  kind: "table";
  line: number;
  entries: Map<string, Tree>;
}
