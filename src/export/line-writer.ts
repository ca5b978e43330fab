import type { Calendar } from "../common/calendar.js";
import { getOrAdd } from "../common/collections.js";
import { ALL_TIME, DAY, floorTo, formatInstant, formatOffset, type Seconds, type Span } from "../common/time.js";
import { isExported, type ValueFlags } from "../mapping/flags.js";
import { flagsAt, type PackedRows, packRows, slotAt } from "../store/packing.js";
import { type Layout, SAMPLE } from "./formats.js";
import type { Owner, Portion, RowWriter } from "./portions.js";

/** Handing a chunk to another thread costs the same whatever its size. */
const FLUSH_BYTES = 1024 * 1024;
/** In bytes, without its suffix. */
const LONGEST_LINE = 256;
const COMMA = 44;
const POINT = 46;
const ZERO = 48;

/** The bytes between two values. MaLo, date and offset are filled in whenever they change. */
interface Template {
  /** The end of one line and the head of the next, as a copy costs much the same whatever its length. */
  joint: Buffer;
  /** The part of the joint that comes before a value. */
  head: Buffer;
  maloAt: number;
  dateAt: number;
  malo: string;
  day: Seconds;
  offset: number;
}

/** Writes rows as lines, straight into a buffer: no string and no object is made for a row. */
export class LineWriter implements RowWriter {
  private bytes = Buffer.allocUnsafe(2 * FLUSH_BYTES);
  /** What was taken last, and may still be being written. */
  private taken = Buffer.allocUnsafe(this.bytes.length);
  private length: number;
  private readonly templates: (Template | undefined)[] = new Array(128).fill(undefined);
  private readonly dates = new Map<Seconds, string>();
  private readonly decimalMark: number;
  private owner: Owner | undefined;
  private suffix = "";

  constructor(
    private readonly layout: Layout,
    private readonly calendar: Calendar,
    private readonly step: Seconds,
    private readonly onlyExported: boolean,
  ) {
    this.length = this.bytes.write(layout.header);
    this.decimalMark = layout.decimalMark.charCodeAt(0);
  }

  get isFull(): boolean {
    return this.length >= FLUSH_BYTES;
  }

  take(): Buffer {
    const { bytes, length } = this;
    [this.bytes, this.taken, this.length] = [this.taken, bytes, 0];
    return bytes.subarray(0, length);
  }

  write(owner: Owner, portion: Portion): void {
    const { malo } = owner;
    if (owner !== this.owner) this.useSuffix(this.layout.suffix(owner));
    this.owner = owner;
    if (!Array.isArray(portion)) this.writePacked(malo, portion.packed, portion.within);
    else if (portion[0]) this.writePacked(malo, packRows(portion, portion[0].time, this.step), ALL_TIME);
  }

  private useSuffix(suffix: string): void {
    if (suffix === this.suffix) return;
    this.suffix = suffix;
    this.templates.fill(undefined);
  }

  private writePacked(malo: string, block: PackedRows, { from, to }: Span): void {
    const room = this.length + block.count * (LONGEST_LINE + Buffer.byteLength(this.suffix)) + LONGEST_LINE;
    if (room > this.bytes.length) this.bytes = Buffer.concat([this.bytes.subarray(0, this.length)], FLUSH_BYTES + room);
    const { bytes, step, decimalMark, onlyExported } = this;
    const { vals, start, count } = block;
    const { local } = this.layout;
    let at = this.length;
    let template: Template | undefined;
    let templateFlags = -1;
    for (let index = 0, read = 0; index < count; index++, read++) {
      const time = start + slotAt(block, index) * step;
      const flags = flagsAt(block, index);
      if (time < from || time >= to || (onlyExported && !isExported(flags))) {
        while (read < vals.length && vals.charCodeAt(read) !== COMMA) read++;
        continue;
      }
      const offset = local ? this.calendar.offset(time) : 0;
      if (!template || flags !== templateFlags || offset !== template.offset || time + offset >= template.day + DAY) {
        template = this.templateFor(flags, malo, floorTo(time + offset, DAY), offset);
        templateFlags = flags;
        bytes.set(template.head, at);
      }
      const second = (time + offset - template.day) | 0;
      const clock = at + template.dateAt + 11;
      writeTwoDigits(bytes, clock, (second / 3600) | 0);
      writeTwoDigits(bytes, clock + 3, ((second / 60) | 0) % 60);
      writeTwoDigits(bytes, clock + 6, second % 60);
      at += template.head.length;
      for (; read < vals.length; read++) {
        const code = vals.charCodeAt(read);
        if (code === COMMA) break;
        bytes[at++] = code === POINT ? decimalMark : code;
      }
      bytes.set(template.joint, at);
      at += template.joint.length - template.head.length;
    }
    this.length = at;
  }

  private templateFor(flags: ValueFlags, malo: string, day: Seconds, offset: number): Template {
    const template = this.templates[flags] ?? this.makeTemplate(flags);
    const { head, maloAt, dateAt } = template;
    if (template.malo !== malo) head.write(malo, maloAt, "latin1");
    if (template.day !== day)
      head.write(
        getOrAdd(this.dates, day, () => formatInstant(day).slice(0, 10)),
        dateAt,
        "latin1",
      );
    if (template.offset !== offset) head.write(formatOffset(offset), dateAt + SAMPLE.time.length, "latin1");
    template.malo = malo;
    template.day = day;
    template.offset = offset;
    return template;
  }

  private makeTemplate(flags: ValueFlags): Template {
    const [head = "", end = ""] = this.layout.sampleLine(flags).split(SAMPLE.value);
    const joint = Buffer.from(`${end}${this.suffix}\n${head}`);
    const places = { maloAt: head.indexOf(SAMPLE.malo), dateAt: head.indexOf(SAMPLE.time) };
    const template = { joint, head: joint.subarray(-head.length), ...places, malo: "", day: -1, offset: 0 };
    this.templates[flags] = template;
    return template;
  }
}

function writeTwoDigits(bytes: Buffer, at: number, value: number): void {
  bytes[at] = ZERO + ((value / 10) | 0);
  bytes[at + 1] = ZERO + (value % 10);
}
