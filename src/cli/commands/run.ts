import { findConfig } from "../../config/locate.js";
import { WriterClient } from "../../daemon/writer-client.js";
import type { CommonOptions } from "../print.js";

export async function run(options: CommonOptions): Promise<void> {
  // Listened for at once: until then, each of these signals would end the process.
  const stopped = new Promise((resolve) => process.on("SIGTERM", resolve).on("SIGINT", resolve));
  const reload = async (): Promise<void> => (await started.catch(() => undefined))?.reload();
  process.on("SIGHUP", () => void reload());
  const file = findConfig(options.config);
  const writer = new WriterClient();
  const started = (async () => {
    const [{ Daemon }, { Log }] = await Promise.all([import("../../daemon/daemon.js"), import("../../common/log.js")]);
    return Daemon.start(writer, file, new Log("info"));
  })();
  const daemon = await Promise.race([started, writer.crashed]);
  await Promise.race([stopped, writer.crashed]);
  await daemon.stop();
  process.exit(0);
}
