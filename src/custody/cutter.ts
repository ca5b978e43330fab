import { Json } from "../common/json.js";
import { type Millis, type Seconds, toSeconds } from "../common/time.js";
import { isEntered, type Message } from "../formats/message.js";
import type { Reading, Reject } from "../formats/reading.js";
import { type Entered, readEntered, rowsOf, toRuns } from "../mapping/entered.js";
import { Interpreter, type Outcomes } from "../mapping/interpreter.js";
import { NOT_TELEMETRY } from "../mapping/router.js";
import type { Salvaged } from "../mapping/salvaged.js";
import { MAX_AHEAD, readStamp } from "../mapping/stamps.js";
import type { Mapping } from "../mapping/types.js";
import type { Store } from "../store/store.js";
import type { Scope } from "./scope.js";

/** What the mappings make of the reading that is being read. */
class Claims implements Outcomes {
  entries: [Mapping, Seconds][] = [];
  malos: string[] = [];

  entry({ mapping }: { mapping: Mapping }, { time }: { time: Seconds }): void {
    this.entries.push([mapping, time]);
    this.malos.push(mapping.malo);
  }

  reject(_feed: string, _reject: Reject, malo?: string): void {
    if (malo) this.malos.push(malo);
  }

  unmapped(): void {}
}

/** Cuts what an erasure takes out of messages. It reads them as intake does, and so knows whose each reading is. */
export class Cutter extends Interpreter {
  /** Those that have lost a value or a reject. */
  readonly malos = new Set<string>();
  /** The customer's devices of which something stays. */
  readonly keptDevices = new Set<string>();
  private readonly payload = new Json();
  private verdicts: [device: string, reading: Reading | undefined, isErased: boolean, isClaimed: boolean][] = [];

  constructor(
    private readonly store: Store,
    private readonly scope: Scope,
    private readonly clock: Millis,
    private readonly claims = new Claims(),
  ) {
    super(scope.table, claims);
  }

  /** What is left of a message's payload, which is given as text; undefined if nothing is left of the message. */
  cut(message: Message, payload: string): string | undefined {
    const { input, sender, receivedAt } = message;
    if (input === "replay" || (isEntered(input) && sender === "")) return payload;
    if (input === "salvaged" || isEntered(input)) return this.cutEntered(message, payload);
    this.verdicts = [];
    // By today's clock, so that a reading which a replay has let in is seen to count.
    const { readers } = this.interpret(message, 0, toSeconds(Math.max(this.clock, receivedAt))).path;
    const erased = this.verdicts.filter(([, , isErased]) => isErased).length;
    if (this.verdicts.length === 0) return this.takesUnreadable(message, payload) ? undefined : payload;
    if (erased === this.verdicts.length) return undefined;
    let left = payload;
    for (const { match } of erased > 0 ? readers : []) {
      if (match === NOT_TELEMETRY) continue;
      const isErased = this.verdictsByReading(toSeconds(receivedAt));
      const isOfMany = match.format.without && !this.payload.parse(left.replace(/^\uFEFF/, ""));
      if (isOfMany) left = match.format.without?.(this.payload, match.context, isErased) as string;
    }
    return left;
  }

  /** Takes note of a message that stays whole. */
  keep(message: Message): void {
    if (this.scope.isEveryone || isEntered(message.input)) return;
    this.verdicts = [];
    this.interpret(message, 0, toSeconds(message.receivedAt));
    for (const [device] of this.verdicts) this.keptDevices.add(device);
  }

  override reading(reading: Reading): void {
    const { claims, scope } = this;
    [claims.entries, claims.malos] = [[], []];
    super.reading(reading);
    const isClaimed = claims.entries.length > 0;
    const isErased = isClaimed
      ? claims.entries.every(([mapping, time]) => scope.takes(mapping, time))
      : scope.takesUnread(reading.device, reading.key, this.timeOf(reading));
    if (isErased) for (const malo of claims.malos) this.malos.add(malo);
    this.note(reading.device, reading, isErased, isClaimed);
  }

  override unreadable(device: string | undefined): void {
    if (device === undefined) return;
    this.note(device, undefined, this.scope.takesUnread(device, undefined, toSeconds(this.message.receivedAt)), false);
  }

  private note(device: string, reading: Reading | undefined, isErased: boolean, isClaimed: boolean): void {
    this.verdicts.push([device, reading, isErased, isClaimed]);
    if (!isErased && this.scope.names.has(device)) this.keptDevices.add(device);
  }

  /** A reading with no believable stamp is as old as its message. */
  private timeOf({ ts }: Reading): Seconds {
    const stamp = readStamp(ts);
    return typeof stamp === "number" && stamp <= this.now + MAX_AHEAD ? stamp : toSeconds(this.message.receivedAt);
  }

  /** Several forms of a feed can read one message. A reading stays if any of them keeps it for a MaLo. */
  private verdictsByReading(arrival: Seconds): (device: string, reading?: Reading) => boolean {
    const nameOf = (device: string, reading?: Reading): string => JSON.stringify([device, reading?.key, reading?.ts]);
    const known = new Map<string, boolean>();
    for (const [device, reading, isErased] of this.verdicts) if (isErased) known.set(nameOf(device, reading), true);
    for (const [device, reading, isErased, isClaimed] of this.verdicts)
      if (!isErased && (isClaimed || !known.has(nameOf(device, reading)))) known.set(nameOf(device, reading), false);
    return (device, reading) =>
      known.get(nameOf(device, reading)) ?? this.scope.takesUnread(device, undefined, arrival);
  }

  /** A message in which no reading can be made out belongs to the device that it names. */
  private takesUnreadable({ topic, sender, receivedAt }: Message, payload: string): boolean {
    const { scope } = this;
    const arrival = toSeconds(receivedAt);
    if (scope.isEveryone) return scope.takesUnread(undefined, undefined, arrival);
    // Also as a string within a string, as in what is kept of a broken webhook body.
    const isQuoted = (name: string): boolean =>
      payload.includes(JSON.stringify(name)) || payload.includes(`\\"${name}\\"`);
    const isNamed = (name: string): boolean => `/${topic}/`.includes(`/${name}/`) || sender === name || isQuoted(name);
    const named = [...scope.names].filter(isNamed);
    const isErased = named.some((name) => scope.takesUnread(name, undefined, arrival));
    for (const name of isErased ? [] : named) this.keptDevices.add(name);
    return isErased;
  }

  private cutEntered({ input, sender }: Message, payload: string): string | undefined {
    const parts: (Entered | Salvaged)[] = input === "salvaged" ? JSON.parse(payload) : [JSON.parse(payload)];
    const left = parts.flatMap((part) => this.cutRuns("malo" in part ? part.malo : sender, part) ?? []);
    if (left.length === parts.length && left.every((part, i) => part === parts[i])) return payload;
    return left.length === 0 ? undefined : JSON.stringify(input === "salvaged" ? left : left[0]);
  }

  private cutRuns(malo: string, part: Entered): Entered | undefined {
    const { scope, claims } = this;
    if (!scope.isEveryone && !scope.malos.has(malo)) return part;
    [claims.entries, claims.malos] = [[], []];
    readEntered(malo, part, 0, this.store.mappings.get(malo).mappings, claims);
    const seriesAt = new Map(claims.entries.map(([mapping, time]) => [time, mapping]));
    const rows = rowsOf(part.runs);
    const kept = rows.filter(({ time }) => !scope.takesValue(seriesAt.get(time) ?? { ...part, malo }, time));
    if (kept.length === rows.length) return part;
    this.malos.add(malo);
    const runs = toRuns(
      kept.map(({ time }) => time),
      kept.map(({ flags }) => flags),
      kept.map(({ value }) => value),
    );
    return kept.length === 0 ? undefined : { ...part, runs };
  }
}
