import protobuf from "protobufjs";
import { getOrAdd } from "../common/collections.js";
import { packageFile } from "../common/package.js";
import { NO_VALUE } from "../mapping/entry.js";
import type { ValueFlags } from "../mapping/flags.js";
import { rowsOfStrips, type Strip } from "../store/strips.js";
import { type FlagFields, fieldsOf } from "./formats.js";
import type { ExportSelection, Owner, RowWriter } from "./portions.js";

const ROWS_AT_ONCE = 2000;

type Enums = Record<keyof FlagFields, number | undefined>;

/** The contract's `mdq.v1` messages, each after its length as a varint. */
export class ProtoWriter implements RowWriter {
  private readonly root = protobuf.loadSync(packageFile("deploy/mdq.proto"));
  private readonly type: protobuf.Type;
  private readonly enums = new Map<FlagFields, Enums>();
  private writer = protobuf.Writer.create();
  private rows = 0;

  constructor(selection: ExportSelection) {
    this.type = this.root.lookupType(selection.kind === "messwert" ? "mdq.v1.Messwert" : "mdq.v1.Zaehlerstand");
  }

  get isFull(): boolean {
    return this.rows >= ROWS_AT_ONCE;
  }

  write({ malo }: Owner, strip: Strip): void {
    const { status, herkunft, profiltyp, richtung } = this.enumsOf(strip.flags);
    for (const { time, value } of rowsOfStrips([strip])) {
      const known = value === NO_VALUE ? undefined : value;
      // A Zaehlerstand takes only the fields that it has.
      const timestamp = { seconds: time };
      const message = { malo, timestamp, resolution: "PT15M", value: known, status, herkunft, profiltyp, richtung };
      this.type.encode(message, this.writer.fork()).ldelim();
      this.rows++;
    }
  }

  take(): Buffer {
    const bytes = Buffer.from(this.writer.finish());
    [this.writer, this.rows] = [protobuf.Writer.create(), 0];
    return bytes;
  }

  private enumsOf(flags: ValueFlags): Enums {
    const fields = fieldsOf(flags);
    const number = (name: string, value: string | null): number | undefined =>
      value === null ? undefined : this.root.lookupEnum(name).values[`${name}_${value}`.toUpperCase()];
    return getOrAdd(this.enums, fields, () => ({
      status: number("Status", fields.status),
      herkunft: number("Herkunft", fields.herkunft),
      profiltyp: number("Profiltyp", fields.profiltyp),
      richtung: number("Richtung", fields.richtung),
    }));
  }
}
