import type { Calendar } from "../common/calendar.js";
import { getOrAdd, memoized } from "../common/collections.js";
import { DAY, floorTo, formatInstant, formatOffset, type Seconds } from "../common/time.js";
import type { ValueFlags } from "../mapping/flags.js";
import { rowsOfStrips, type Strip, stripOfRow } from "../store/strips.js";
import { type Layout, SAMPLE } from "./formats.js";
import type { Owner, RowWriter } from "./portions.js";

/** Handing a chunk to another thread costs the same whatever its size. */
const FLUSH_BYTES = 1024 * 1024;
const COMMA = 44;
const POINT = 46;
const ZERO = 48;

const dateOf = memoized((day: Seconds) => formatInstant(day).slice(0, 10));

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
  /** What was taken last, and may still be on its way out. */
  private taken = Buffer.allocUnsafe(2 * FLUSH_BYTES);
  private length: number;
  private readonly templates = new Map<ValueFlags, Template>();
  private owner: Owner | undefined;
  private suffix = "";

  constructor(
    private readonly layout: Layout,
    private readonly calendar: Calendar,
  ) {
    this.length = this.bytes.write(layout.header);
  }

  get isFull(): boolean {
    return this.length >= FLUSH_BYTES;
  }

  take(): Buffer {
    const { bytes, length } = this;
    [this.bytes, this.taken, this.length] = [this.taken, bytes, 0];
    return bytes.subarray(0, length);
  }

  write(owner: Owner, strip: Strip): void {
    const suffix = owner === this.owner ? this.suffix : this.layout.suffix(owner);
    if (suffix !== this.suffix) this.templates.clear();
    [this.owner, this.suffix] = [owner, suffix];
    const offset = this.offsetAt(strip.start);
    // The clocks do not change twice within a block.
    if (offset === this.offsetAt(strip.start + (strip.count - 1) * strip.step)) this.writeLines(owner, strip, offset);
    else for (const row of rowsOfStrips([strip])) this.write(owner, stripOfRow(row));
  }

  private offsetAt(time: Seconds): number {
    return this.layout.local ? this.calendar.offset(time) : 0;
  }

  private writeLines({ malo }: Owner, { start, step, count, flags, vals }: Strip, offset: number): void {
    let day = floorTo(start + offset, DAY);
    const { joint, head, dateAt } = this.templateFor(flags, malo, day, offset);
    const bytes = this.withRoom((count + 1) * joint.length + vals.length);
    const decimalMark = this.layout.decimalMark.charCodeAt(0);
    let at = this.length;
    bytes.set(head, at);
    for (let read = 0, second = (start + offset - day) | 0; read <= vals.length; read++, second += step | 0) {
      for (; second >= DAY; second -= DAY) {
        day += DAY;
        bytes.set(this.templateFor(flags, malo, day, offset).head, at);
      }
      const clock = at + dateAt + 11;
      writeTwoDigits(bytes, clock, (second / 3600) | 0);
      writeTwoDigits(bytes, clock + 3, ((second / 60) | 0) % 60);
      writeTwoDigits(bytes, clock + 6, second % 60);
      at += head.length;
      for (; read < vals.length; read++) {
        const code = vals.charCodeAt(read);
        if (code === COMMA) break;
        bytes[at++] = code === POINT ? decimalMark : code;
      }
      bytes.set(joint, at);
      at += joint.length - head.length;
    }
    this.length = at;
  }

  private withRoom(more: number): Buffer {
    const { bytes, length } = this;
    if (length + more > bytes.length) this.bytes = Buffer.concat([bytes.subarray(0, length)], length + more);
    return this.bytes;
  }

  private templateFor(flags: ValueFlags, malo: string, day: Seconds, offset: number): Template {
    const template = getOrAdd(this.templates, flags, () => this.makeTemplate(flags));
    const { head, maloAt, dateAt } = template;
    if (template.malo !== malo) head.write(malo, maloAt, "latin1");
    if (template.day !== day) head.write(dateOf(day), dateAt, "latin1");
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
    return { joint, head: joint.subarray(-head.length), ...places, malo: "", day: -1, offset: 0 };
  }
}

function writeTwoDigits(bytes: Buffer, at: number, value: number): void {
  bytes[at] = ZERO + ((value / 10) | 0);
  bytes[at + 1] = ZERO + (value % 10);
}
