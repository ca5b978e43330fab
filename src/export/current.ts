import { groupBy } from "../common/collections.js";
import { DAY, floorTo, QUARTER_HOUR, type Span } from "../common/time.js";
import { isExported, packFlags } from "../mapping/flags.js";
import { findGaps, type MappedSeries, mappedSeries } from "../reports/coverage.js";
import { type Context, type Selection, storedSeries } from "../reports/selection.js";
import type { Block } from "../store/blocks.js";
import { type Entry, NO_VALUE, pack, traitsAt, unpack } from "../store/entries.js";

/** What to write for one MaLo, in the order of time. */
export interface MaloBlocks {
  malo: string;
  blocks: Iterable<Block>;
}

/** The rows as they are now; with `fill`, also a `fehlend` row for each gap. */
export function* currentRows(
  context: Context,
  selection: Selection,
  fill: boolean,
  note: (text: string) => void,
): Generator<MaloBlocks> {
  const onlyExported = selection.obis === undefined;
  const stored = groupBy(storedSeries(context, selection), ({ malo }) => malo);
  const mapped = groupBy(fill ? mappedSeries(context, selection) : [], ({ malo }) => malo);
  for (const malo of [...new Set([...stored.keys(), ...mapped.keys()])].sort()) {
    const streams = [
      ...(stored.get(malo) ?? []).map((series) => context.store.blocks.read(series, selection.span)),
      ...(mapped.get(malo) ?? []).map((series) => fillers(context, series, selection.span, onlyExported, note)),
    ];
    yield { malo, blocks: streams.length === 1 ? (streams[0] as Generator<Block>) : merged(streams, onlyExported) };
  }
}

function* fillers(
  context: Context,
  series: MappedSeries,
  span: Span,
  onlyExported: boolean,
  note: (text: string) => void,
): Generator<Block> {
  const mappings = series.mappings.filter(({ exported }) => exported || !onlyExported);
  let start = 0;
  let entries: Entry[] = [];
  for (const { from, to, mapping } of findGaps(context, { ...series, mappings }, span)) {
    if (!Number.isFinite(from)) {
      note(`${series.malo} has no value and no valid_from, so there is no start to fill from; give --from`);
      continue;
    }
    const flags = packFlags({ ...mapping, status: "fehlend" });
    for (let time = from; time < to; time += QUARTER_HOUR) {
      if (floorTo(time, DAY) !== start) {
        if (entries.length > 0) yield { start, ...pack(entries) };
        [start, entries] = [floorTo(time, DAY), []];
      }
      entries.push({ slot: (time - start) / QUARTER_HOUR, value: NO_VALUE, flags, sequence: 0, changed: 0 });
    }
  }
  if (entries.length > 0) yield { start, ...pack(entries) };
}

/** A MaLo's series can take turns within one block, as when its exported OBIS code changes at local midnight. */
function* merged(streams: Iterator<Block>[], onlyExported: boolean): Generator<Block> {
  const heads = streams.map((stream): Block | undefined => stream.next().value);
  for (;;) {
    const start = Math.min(...heads.map((head) => head?.start ?? Number.POSITIVE_INFINITY));
    if (!Number.isFinite(start)) return;
    const blocks: Block[] = [];
    for (const [index, head] of heads.entries()) {
      if (head?.start !== start) continue;
      heads[index] = streams[index]?.next().value;
      if (!onlyExported || head.flags.length > 1 || isExported(traitsAt(head, 0))) blocks.push(head);
    }
    if (blocks.length === 1) yield blocks[0] as Block;
    else yield { start, ...pack(blocks.flatMap((block) => unpack(block)).sort((a, b) => a.slot - b.slot)) };
  }
}
