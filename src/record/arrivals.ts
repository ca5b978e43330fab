import type { Arrival, Entry } from "../mapping/entry.js";

const FIELDS = 5;
const [NEXT, TIME, FLAGS, SEQUENCE, ORDER] = [0, 1, 2, 3, 4];
const USUAL_CAPACITY = 1 << 15;

/** The first and the last of one series' arrivals, which are linked in their order. */
export interface Chain {
  first: number;
  last: number;
  length: number;
}

/**
 * The entries of one transaction, until their blocks are written. They are numbers in one reused array: as objects they
 * would live just long enough for the garbage collector to copy each twice.
 */
export class Arrivals {
  private numbers = new Float64Array(USUAL_CAPACITY * FIELDS);
  private values: string[] = [];
  private feeds: string[] = [];
  private count = 0;

  clear(): void {
    if (this.count > 4 * USUAL_CAPACITY) {
      this.numbers = new Float64Array(USUAL_CAPACITY * FIELDS);
      [this.values, this.feeds] = [[], []];
    }
    this.count = 0;
  }

  add(chain: Chain, { time, value, flags, sequence, order }: Arrival, feed: string): void {
    if (this.count * FIELDS === this.numbers.length) {
      const larger = new Float64Array(this.numbers.length * 2);
      larger.set(this.numbers);
      this.numbers = larger;
    }
    const { numbers } = this;
    const index = this.count++;
    numbers[index * FIELDS + TIME] = time;
    numbers[index * FIELDS + FLAGS] = flags;
    numbers[index * FIELDS + SEQUENCE] = sequence;
    numbers[index * FIELDS + ORDER] = order;
    this.values[index] = value;
    this.feeds[index] = feed;
    if (chain.length++ === 0) chain.first = index;
    else numbers[chain.last * FIELDS + NEXT] = index;
    chain.last = index;
  }

  /** Empties the chain. It lets go of the values, which may be views of their payloads and would keep those alive. */
  take(chain: Chain): { entries: Entry[]; feeds: string[] } {
    const { numbers } = this;
    const entries: Entry[] = new Array(chain.length);
    const feeds: string[] = new Array(chain.length);
    for (
      let i = 0, index = chain.first;
      i < entries.length;
      i++, index = (numbers[index * FIELDS + NEXT] as number) | 0
    ) {
      const sequence = numbers[index * FIELDS + SEQUENCE] as number;
      entries[i] = {
        time: numbers[index * FIELDS + TIME] as number,
        value: this.values[index] as string,
        flags: (numbers[index * FIELDS + FLAGS] as number) | 0,
        sequence,
        changeSequence: sequence,
        order: numbers[index * FIELDS + ORDER] as number,
      };
      feeds[i] = this.feeds[index] as string;
      this.values[index] = "";
    }
    chain.length = 0;
    return { entries, feeds };
  }
}
