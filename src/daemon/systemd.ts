import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { messageOf } from "../common/errors.js";
import type { Log } from "../common/log.js";
import { clip, printable } from "../common/text.js";

/** Talks to systemd through `systemd-notify`, as Node cannot write to a Unix datagram socket. Without systemd it does nothing. */
export class Systemd {
  /** The notifications go one after the other, so that they arrive in order. */
  private sent: Promise<void> = Promise.resolve();
  private status = "";

  constructor(private readonly log: Log) {}

  notify(...assignments: string[]): Promise<void> {
    if (!process.env.NOTIFY_SOCKET) return this.sent;
    this.sent = this.sent.then(async () => {
      try {
        // Not --no-block: the program must live until systemd has seen which unit it belongs to.
        await promisify(execFile)("systemd-notify", assignments, { timeout: 10_000 });
      } catch (error) {
        this.log.throttled("warn", "cannot notify systemd", { cause: messageOf(error) });
      }
    });
    return this.sent;
  }

  /** Gives a start, reload or stop a minute from now. Call it again before that is over. */
  extendTimeout(): Promise<void> {
    return this.notify("EXTEND_TIMEOUT_USEC=60000000");
  }

  setStatus(text: string): void {
    if (text === this.status) return;
    this.status = text;
    void this.notify(`STATUS=${printable(clip(text, 500))}`);
  }

  /** Feeds the watchdog only while `prove` keeps resolving. */
  watch(prove: () => Promise<unknown>): void {
    const micros = Number(process.env.WATCHDOG_USEC);
    if (!(micros > 0)) return;
    const round = async (): Promise<void> => {
      await prove();
      await this.notify("WATCHDOG=1");
      setTimeout(() => void round(), micros / 1000 / 4).unref();
    };
    void round();
  }
}
