import type { ValueFlags } from "../mapping/flags.js";
import type { Entry } from "../store/entries.js";

const FIELDS = 5;
const [NEXT, SLOT, FLAGS, SEQUENCE, OWNER] = [0, 1, 2, 3, 4];
const USUAL_CAPACITY = 1 << 16;

/** The first and the last of some arrivals, which are linked in their order. */
export interface Chain {
  first: number;
  last: number;
  /** Set it to 0 to start the chain anew. */
  length: number;
}

export const END_OF_CHAIN = -1;

/**
 * The values of one transaction, until their blocks are written. They are numbers in one reused array: as objects they
 * would live just long enough for the garbage collector to copy each twice.
 */
export class Arrivals {
  private numbers = new Int32Array(USUAL_CAPACITY * FIELDS);
  private values: string[] = [];
  private count = 0;
  private firstSequence = 0;

  clear(): void {
    if (this.count > 4 * USUAL_CAPACITY) {
      this.numbers = new Int32Array(USUAL_CAPACITY * FIELDS);
      this.values = [];
    }
    this.count = 0;
  }

  /** `owner` is any number by which the caller wants to know the arrival again. */
  add(chain: Chain, slot: number, value: string, flags: ValueFlags, sequence: number, owner: number): void {
    if (this.count * FIELDS === this.numbers.length) {
      const larger = new Int32Array(this.numbers.length * 2);
      larger.set(this.numbers);
      this.numbers = larger;
    }
    const { numbers } = this;
    const index = this.count++;
    if (index === 0) this.firstSequence = sequence;
    numbers[index * FIELDS + NEXT] = END_OF_CHAIN;
    numbers[index * FIELDS + SLOT] = slot;
    numbers[index * FIELDS + FLAGS] = flags;
    numbers[index * FIELDS + SEQUENCE] = sequence - this.firstSequence;
    numbers[index * FIELDS + OWNER] = owner;
    this.values[index] = value;
    if (chain.length++ === 0) chain.first = index;
    else numbers[chain.last * FIELDS + NEXT] = index;
    chain.last = index;
  }

  next(index: number): number {
    return this.field(index, NEXT);
  }

  owner(index: number): number {
    return this.field(index, OWNER);
  }

  /** Lets go of the value, which may be a view of its payload and would keep that alive. */
  take(index: number): Entry {
    const sequence = this.firstSequence + this.field(index, SEQUENCE);
    const value = this.values[index] as string;
    this.values[index] = "";
    return { slot: this.field(index, SLOT), value, flags: this.field(index, FLAGS), sequence, changed: sequence };
  }

  private field(index: number, field: number): number {
    return this.numbers[index * FIELDS + field] as number;
  }
}
