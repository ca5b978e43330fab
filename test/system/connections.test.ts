import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { App, execute } from "../support/app.js";
import { malo, range } from "../support/basics.js";
import { startMosquitto } from "../support/brokers.js";
import { makeAuthority } from "../support/certificates.js";
import { delivery, enerchartFeed, listenFeed, record, telemetry, value, webhookFeed } from "../support/feeds.js";

const tlsLines = ({ ca_file }, { cert_file, key_file }) => [
  `cafile ${ca_file}`,
  `certfile ${cert_file}`,
  `keyfile ${key_file}`,
];
const appOn = (broker) => new App({ broker, feeds: [enerchartFeed()] });
const check = async (broker) => {
  const { code, stderr } = await appOn(broker).run("check", "--connect");
  return code === 1 ? stderr : `exit code ${code}`;
};

async function expectDelivery(mosquitto, broker, login = {}) {
  const app = appOn(broker);
  const daemon = await app.start();
  await mosquitto.publish(
    range(500).map((n) => value(n, n)),
    login,
  );
  await app.untilJournalled(500);
  expect([await app.values(), (await app.run("check", "--connect")).code]).toEqual([range(500).map(String), 0]);
  expect([await daemon.stop(), daemon.log.filter(({ level }) => level !== "info")]).toEqual([0, []]);
}

test("user and password", async () => {
  const files = new App();
  execFileSync("mosquitto_passwd", ["-c", "-b", files.path("passwords"), "messwertd", "s3cret"]);
  files.write("broker.pass", "s3cret\n");
  const mosquitto = await startMosquitto(["allow_anonymous false", `password_file ${files.path("passwords")}`]);
  const login = { url: mosquitto.url, username: "messwertd" };
  await expectDelivery(
    mosquitto,
    { ...login, password_file: files.path("broker.pass") },
    { username: "messwertd", password: "s3cret" },
  );
  expect(await check({ ...login, password: "s3cret-2" })).toMatch(/^(?!.*s3cret).*refuses the login/);
});

test("TLS is verified", async () => {
  const authority = makeAuthority();
  const tls = { ca_file: authority.ca_file };
  const serve = (name, options) => startMosquitto([], tlsLines(authority, authority.issue(name, options)));
  const urlOf = ({ secondPort }) => `mqtts://127.0.0.1:${secondPort}`;
  const good = await serve("good");
  await expectDelivery(good, { url: urlOf(good), tls });
  expect(await check({ url: urlOf(good) })).toContain("not trusted");
  expect(await check({ url: urlOf(good), tls: { ca_file: makeAuthority().ca_file } })).toMatch(/not trusted/);
  expect(await check({ url: urlOf(await serve("old", { expired: true })), tls })).toContain("has expired");
  expect(await check({ url: urlOf(await serve("other", { host: "DNS:other.example" })), tls })).toContain(
    "another host name",
  );
  expect(await check({ url: `mqtt://127.0.0.1:${good.secondPort}` })).toContain("scheme and port");
  expect(await check({ url: `mqtts://127.0.0.1:${good.port}`, tls })).toContain("scheme and port");
});

test("client certificates", async () => {
  const authority = makeAuthority();
  const mosquitto = await startMosquitto(
    [],
    [...tlsLines(authority, authority.issue("server")), "require_certificate true"],
  );
  const [url, { ca_file }] = [`mqtts://127.0.0.1:${mosquitto.secondPort}`, authority];
  const client = authority.issue("client");
  await expectDelivery(mosquitto, { url, tls: { ca_file, ...client } });
  expect(await check({ url, tls: { ca_file } })).toContain("client certificate");
  const mismatched = appOn({ url, tls: { ...client, key_file: authority.issue("stranger").key_file } });
  expect(await mismatched.run("check")).toMatchObject({
    code: 78,
    stderr: expect.stringContaining("not the certificate's key"),
  });
});

test("WebSocket, plain and with TLS", async () => {
  const authority = makeAuthority();
  const plain = await startMosquitto([], ["protocol websockets"]);
  await expectDelivery(plain, { url: `ws://127.0.0.1:${plain.secondPort}/mqtt` });
  const secure = await startMosquitto([], ["protocol websockets", ...tlsLines(authority, authority.issue("server"))]);
  const url = `wss://127.0.0.1:${secure.secondPort}/mqtt`;
  await expectDelivery(secure, { url, tls: { ca_file: authority.ca_file } });
  expect(await check({ url })).toContain("not trusted");
});

test.each([false, true])("mosquitto_pub and curl deliver to the direct inputs; TLS: %s", async (withTls) => {
  const authority = makeAuthority();
  const endpoint = { address: "127.0.0.1:0", tls: withTls ? authority.issue("server") : undefined };
  const direct = listenFeed({ a: "t" }, [{ device: "a", key: "consumption", malo: malo(1) }]);
  const app = new App({ listen: endpoint, webhook: endpoint, feeds: [direct, webhookFeed()] });
  const daemon = await app.start();
  const post = (ca) => {
    const url = `http${withTls ? "s" : ""}://${daemon.addresses.webhook}/hook`;
    return execute("curl", [
      "-sf",
      "--noproxy",
      "*",
      "--cacert",
      ca,
      "-H",
      "Authorization: Bearer hook-token",
      "--data-binary",
      delivery([record(0, 9)]),
      url,
    ]);
  };
  for (const [n, [version, qos]] of [
    ["mqttv311", 1],
    ["mqttv311", 2],
    ["mqttv5", 1],
    ["mqttv5", 2],
  ].entries()) {
    const message = ["-t", "v1/devices/me/telemetry", "-m", JSON.stringify(telemetry(n, { consumption: n }))];
    const flags = [
      "-h",
      "127.0.0.1",
      "-p",
      daemon.port("listen"),
      "-u",
      "t",
      "-V",
      version,
      "-q",
      qos,
      ...(withTls ? ["--cafile", authority.ca_file] : []),
    ];
    expect(await execute("mosquitto_pub", [...flags, ...message])).toMatchObject({ code: 0, stderr: "" });
  }
  expect((await post(authority.ca_file)).code).toBe(0);
  if (withTls) {
    const renewed = makeAuthority();
    app.configure({ webhook: { ...endpoint, tls: renewed.issue("server") } });
    await daemon.reload();
    expect([(await post(renewed.ca_file)).code, (await post(authority.ca_file)).code === 0]).toEqual([0, false]);
  }
  await daemon.kill();
  expect(await app.values()).toEqual(["9", "0", "1", "2", "3"]);
});
