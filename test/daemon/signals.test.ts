import { closeSync, fstatSync, openSync } from "node:fs";
import { expect, test } from "vitest";
import { App } from "../support/app.js";
import { until } from "../support/basics.js";
import { startScriptedBroker } from "../support/brokers.js";
import { enerchartFeed, value } from "../support/feeds.js";

const PORT = { address: "127.0.0.1:0" };

/** The start's steps are its calls to the writer thread. This signals at the nth, and holds back the answers meanwhile. */
const signalAt = (step, signal) => `import { Worker, isMainThread } from "node:worker_threads";
  const { postMessage } = Worker.prototype;
  let [calls, turn] = [0, Promise.resolve()];
  if (isMainThread) Worker.prototype.postMessage = function (call) {
    if (++calls === ${step}) {
      console.error('{"msg":"signalled"}');
      process.kill(process.pid, "${signal}");
      turn = new Promise((resolve) => setTimeout(resolve, 100));
    }
    turn = turn.then(() => postMessage.call(this, call));
  };`;

test.each(["SIGTERM", "SIGHUP"])(
  "%s at every step of the start is obeyed, and nothing crashes",
  async (signal) => {
    const broker = await startScriptedBroker();
    let step = 0;
    for (let wasStarting = true; wasStarting; ) {
      const app = new App({
        broker: { url: broker.url },
        listen: PORT,
        webhook: PORT,
        http: PORT,
        feeds: [enerchartFeed()],
      });
      const daemon = app.launch({
        nodeArgs: ["--import", `data:text/javascript,${encodeURIComponent(signalAt(++step, signal))}`],
      });
      await daemon.logged("signalled");
      if (signal === "SIGHUP") {
        await Promise.all([daemon.logged("reloaded"), daemon.ready()]);
        daemon.child.kill("SIGTERM");
      }
      expect([await daemon.exited, daemon.log.at(-1).msg], daemon.stderr).toEqual([0, "stopped"]);
      expect(await app.problem("listener_dropped")).toBeUndefined();
      wasStarting = !/"ready".*"signalled"/s.test(daemon.stderr);
    }
    expect(step).toBeGreaterThan(5);
  },
  120_000,
);

test("reload returns once the daemon has the new config, and fails if it keeps the old one", async () => {
  const broker = await startScriptedBroker();
  const app = new App({ broker: { url: broker.url }, feeds: [enerchartFeed()] });
  await app.start();
  const reload = () => app.run("reload");
  const failure = (cause) => ({ code: 1, stderr: expect.stringContaining(cause) });
  app.configure({ feeds: [enerchartFeed(2)] });
  expect(await reload()).toMatchObject({ code: 0, stderr: "" });
  await (await broker.connection(0)).publishAll([value(0, 1, 1)]);
  expect(await app.values()).toEqual(["1"]);
  app.configure({ feeds: [enerchartFeed(2, { unit: "Watt" })] });
  for (const _twice of [1, 2]) expect(await reload()).toMatchObject(failure("feeds[0].unit"));
  app.configure({ feeds: [enerchartFeed(2)], http: { address: new URL(broker.url).host } });
  expect(await reload()).toMatchObject(failure("cannot listen"));
  app.configure({ store: "other.db" });
  expect(await reload()).toMatchObject(failure("restart instead"));
});

test("the log's lines state their priority only if they go to the journal", async () => {
  const app = new App({
    broker: { url: (await startScriptedBroker({ grant: () => 0 })).url },
    feeds: [enerchartFeed()],
  });
  const file = openSync(app.path("log"), "w");
  const { dev, ino } = fstatSync(file, { bigint: true });
  app.env.JOURNAL_STREAM = `${dev}:${ino}`;
  const elsewhere = app.launch();
  await elsewhere.logged("cannot subscribe");
  await elsewhere.stop();
  app.spawn(["run"], { stdio: ["ignore", "ignore", file] });
  closeSync(file);
  await until(() => app.read("log").includes("cannot subscribe"));
  expect(app.read("log")).toMatch(/^<6>\{"level":"info".*^<4>\{"level":"warn"/ms);
});
