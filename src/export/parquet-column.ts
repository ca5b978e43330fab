import type { ByteWriter, ParquetWriter, SchemaElement } from "hyparquet-writer";
import { writeDataPageV2 } from "hyparquet-writer/src/datapage.js";
import { writeDictionaryPage } from "hyparquet-writer/src/dictionary.js";

type Key = string | number;
export type Convert = (key: Key) => number | bigint | Uint8Array;
type Chunk = ParquetWriter["row_groups"][number]["columns"][number];

/**
 * One column of a row group, as a dictionary and an index for each row. The library would find these by looking at
 * every cell several times; most of ours are the same for a whole strip. It uses inner modules of the library,
 * which is why package.json pins that to one version.
 */
export class ParquetColumn {
  private readonly dictionary = new Map<Key, number>();
  /** Of the rows that are not null. */
  private readonly indexes: Int32Array;
  /** 1 for each row that is not null. */
  private readonly levels: Uint8Array;
  private rows = 0;
  private known = 0;

  /** `convert` gives what is stored for a key. */
  constructor(
    private readonly element: SchemaElement,
    private readonly convert: Convert,
    mostRows: number,
  ) {
    this.indexes = new Int32Array(mostRows);
    this.levels = new Uint8Array(mostRows).fill(1);
  }

  add(key: Key): void {
    this.indexes[this.known++] = this.indexOf(key);
    this.rows++;
  }

  repeat(key: Key | null, count: number): void {
    if (key === null) this.levels.fill(0, this.rows, this.rows + count);
    else this.indexes.fill(this.indexOf(key), this.known, this.known + count);
    this.known += key === null ? 0 : count;
    this.rows += count;
  }

  /** Writes the rows so far, and starts anew. `withRange` lets readers skip the group by its least and greatest key. */
  write(writer: ByteWriter, { schema, codec, compressors }: ParquetWriter, withRange: boolean): Chunk {
    const { element, rows, convert } = this;
    const schemaPath = [schema[0] as SchemaElement, element];
    const unused = { stats: false, pageSize: 0, columnIndex: false, offsetIndex: false };
    const column = { columnName: element.name, element, schemaPath, codec, compressors, ...unused };
    const isOptional = element.repetition_type === "OPTIONAL";
    const pageData = {
      values: this.indexes.subarray(0, this.known),
      definitionLevels: this.levels.subarray(0, isOptional ? rows : 0) as unknown as number[],
      repetitionLevels: [],
      maxDefinitionLevel: Number(isOptional),
    };
    const keys = [...this.dictionary.keys()];
    const start = writer.offset;
    let size = writeDictionaryPage(writer, column, keys.map(convert));
    const dataStart = writer.offset;
    size += writeDataPageV2({ writer, column, encoding: "RLE_DICTIONARY", pageData });
    const sorted = withRange ? keys.sort((a, b) => (a < b ? -1 : 1)) : [];
    const [min_value, max_value] = [...sorted.slice(0, 1), ...sorted.slice(-1)].map(convert);
    const statistics = { min_value, max_value, null_count: BigInt(rows - this.known) };
    this.dictionary.clear();
    this.levels.fill(1);
    [this.rows, this.known] = [0, 0];
    return {
      file_offset: BigInt(start),
      meta_data: {
        type: element.type as NonNullable<SchemaElement["type"]>,
        encodings: ["PLAIN", "RLE_DICTIONARY"],
        path_in_schema: [element.name],
        codec,
        num_values: BigInt(rows),
        total_compressed_size: BigInt(writer.offset - start),
        total_uncompressed_size: BigInt(size),
        dictionary_page_offset: BigInt(start),
        data_page_offset: BigInt(dataStart),
        statistics,
      },
    };
  }

  private indexOf(key: Key): number {
    const index = this.dictionary.get(key) ?? this.dictionary.size;
    if (index === this.dictionary.size) this.dictionary.set(key, index);
    return index;
  }
}
