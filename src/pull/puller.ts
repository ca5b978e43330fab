import { setTimeout as sleep } from "node:timers/promises";
import { groupBy } from "../common/collections.js";
import { Failure } from "../common/errors.js";
import { DAY, formatInstant, type Millis, type Seconds, type Span, toSeconds } from "../common/time.js";
import type { PullSettings } from "../config/types.js";
import { batchOf } from "../enter/journal.js";
import { PLAIN_ENVELOPE } from "../formats/message.js";
import type { ConfiguredMapping, Feed } from "../mapping/types.js";
import type { Tally } from "../record/tally.js";
import { PAUSE_MS } from "../replay/turns.js";
import type { PulledMeter, PullState } from "../store/meta.js";
import type { Store } from "../store/store.js";
import type { Writer } from "../writer/writer.js";
import { type DataAnswer, payloadsOf, readData, readMeterList } from "./answers.js";
import { ApiClient, Refused } from "./client.js";

/** Grid operators may correct a value for 60 days. */
const CORRECTIONS_FOR = 62 * DAY;
/** The longest that any plan keeps values. */
const RETENTION = 731 * DAY;

/** Fetches the values of one feed's meters. Only one may be at work on a store. */
export class Puller {
  readonly state: PullState;
  /** The mappings, by metering point number. */
  readonly meters: Map<string, ConfiguredMapping[]>;
  private readonly client: ApiClient;
  private isListed = false;

  constructor(
    private readonly store: Store,
    private readonly writer: Writer,
    private readonly feed: Feed,
    settings: PullSettings,
    private readonly onCommit: (tally: Tally) => void,
  ) {
    const all = store.meta.get("pull") ?? {};
    this.state = [feed.name, ...feed.formerNames.toReversed()].map((name) => all[name]).find(Boolean) ?? {
      requests: [],
      meters: {},
    };
    this.meters = groupBy(feed.mappings, ({ device }) => device);
    this.client = new ApiClient(settings, this.state, () => this.save());
  }

  stateOf(device: string): PulledMeter {
    this.state.meters[device] ??= {};
    return this.state.meters[device];
  }

  /** Whether the meter's values can still change. */
  isInService(device: string, now: Millis): boolean {
    const end = Math.max(...this.mappingsOf(device).map(({ valid }) => valid.to));
    return toSeconds(Math.min(now, this.stateOf(device).completeAt ?? 0)) - CORRECTIONS_FOR < end;
  }

  save(): void {
    this.store.write(() => this.note());
  }

  /** Fetches what has changed since the last time, or at first all that there is. */
  async poll(device: string): Promise<void> {
    const meter = this.stateOf(device);
    const startedAt = Date.now();
    if (meter.cursor !== undefined && meter.windowFrom === undefined) await this.follow(device, meter);
    if (meter.cursor === undefined || meter.windowFrom !== undefined) {
      const validFrom = Math.min(...this.mappingsOf(device).map(({ valid }) => valid.from));
      const earliest = meter.completeAt
        ? toSeconds(meter.completeAt) - CORRECTIONS_FOR
        : toSeconds(startedAt) - RETENTION;
      const to = toSeconds(startedAt) + DAY;
      const from = meter.windowFrom ?? Math.min(toSeconds(startedAt), Math.max(validFrom, earliest));
      await this.readWindow(device, { from, to }, ({ cursor }, rest) => {
        // The first cursor also leads to what changes while the rest is being read.
        meter.cursor ??= cursor;
        meter.windowFrom = rest;
      });
    }
    meter.completeAt = startedAt;
  }

  /**
   * It is not known whether a cursor can skip rows of a truncated window, so a new window starts at the last time that
   * came. `onAnswer` runs in the commit of the answer's last values, and is told where the rest starts.
   */
  async readWindow(
    device: string,
    span: Span,
    onAnswer: (answer: DataAnswer, rest: Seconds | undefined) => void,
  ): Promise<void> {
    for (let from: Seconds | undefined = span.from; from !== undefined; ) {
      const answer = await this.fetch(device, { from: formatInstant(from), to: formatInstant(span.to), order: "asc" });
      const { stamps, isTruncated } = answer;
      const rest: Seconds | undefined = isTruncated ? stamps.at(-1) : undefined;
      const goesOn = rest !== undefined && rest > from && stamps.every((stamp, i) => stamp >= (stamps[i - 1] ?? stamp));
      if (isTruncated && !goesOn)
        throw new Refused(
          200,
          "the API cut its answer short, and not in the order of time; fetch shorter spans with messwertd pull --from --to",
        );
      await this.commit(device, answer, () => onAnswer(answer, rest));
      from = rest;
    }
  }

  private async follow(device: string, meter: PulledMeter): Promise<void> {
    for (let more = true; more; ) {
      const asked = meter.cursor as string;
      const answer = await this.fetch(device, { cursor: asked }).catch((error) => {
        if (!(error instanceof Refused) || (error.status !== 400 && error.status !== 422)) throw error;
      });
      if (!answer) {
        meter.cursor = undefined;
        return;
      }
      await this.commit(device, answer, () => {
        meter.cursor = answer.cursor ?? asked;
      });
      more = answer.isTruncated && meter.cursor !== asked;
    }
  }

  private async fetch(device: string, parameters: Record<string, string>): Promise<DataAnswer> {
    const meter = this.stateOf(device);
    if (!meter.id && !this.isListed) await this.listMeters();
    if (!meter.id) throw new Refused(404, "the account has no such metering point");
    try {
      return readData(await this.client.get(`/smart-meters/${encodeURIComponent(meter.id)}/data`, parameters));
    } catch (error) {
      // A meter that was connected anew has another id.
      if (error instanceof Refused && error.status === 404) Object.assign(meter, { id: undefined, cursor: undefined });
      throw error;
    }
  }

  private async listMeters(): Promise<void> {
    const lacksId = (): boolean => [...this.meters.keys()].some((device) => !this.stateOf(device).id);
    for (let page = 1, more = true; more && lacksId(); page++) {
      const body = await this.client.get("/smart-meters", { page: String(page), per_page: "100" }).catch((error) => {
        // This concerns every meter.
        throw error instanceof Refused ? new Failure(`the list of meters: ${error.message}`) : error;
      });
      const { meters, hasMore } = readMeterList(body);
      for (const { number = "", id } of meters) if (this.meters.has(number)) this.stateOf(number).id ??= id;
      more = hasMore;
    }
    this.isListed = true;
  }

  /** `advance` changes the state, which is written with the answer's last values. */
  private async commit(device: string, answer: DataAnswer, advance: () => void): Promise<void> {
    const [now, keys] = [Date.now(), [...new Set(this.mappingsOf(device).map(({ key }) => key))]];
    const payloads = [...payloadsOf(answer, device, keys, now)];
    const envelope = { ...PLAIN_ENVELOPE, input: "pull", feed: this.feed.name } as const;
    const finish = (): void => {
      advance();
      this.note();
    };
    if (payloads.length === 0) this.store.write(finish);
    for (const [index, payload] of payloads.entries()) {
      if (index > 0) await sleep(PAUSE_MS);
      const batch = batchOf([{ envelope, topic: "", payload }], now);
      this.onCommit(this.writer.commit(batch, index === payloads.length - 1 ? finish : undefined));
    }
  }

  private mappingsOf(device: string): ConfiguredMapping[] {
    return this.meters.get(device) as ConfiguredMapping[];
  }

  private note(): void {
    this.store.meta.set("pull", { ...this.store.meta.get("pull"), [this.feed.name]: this.state });
  }
}
