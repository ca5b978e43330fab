import fc from "fast-check";
import mqttPacket from "mqtt-packet";
import { expect, test } from "vitest";
import { textOf } from "../../src/common/slice.js";
import { Framer } from "../../src/inputs/mqtt/framer.js";

const LIMIT = 5000;

test("reads what mqtt-packet writes, wherever the stream is cut, and cuts oversized payloads short", () => {
  const publish = fc.record({
    topic: fc.string({ minLength: 1, unit: "grapheme" }),
    size: fc.constantFrom(0, 1, 127, LIMIT, LIMIT + 1, 200_000),
    qos: fc.nat(2),
    retain: fc.boolean(),
    dup: fc.boolean(),
    messageId: fc.integer({ min: 1, max: 65_535 }),
    properties: fc.constantFrom({}, { contentType: "x".repeat(200), userProperties: { a: "b" } }),
  });
  const cuts = fc.array(fc.constantFrom(1, 2, 3, 50, 70_000, 1e9), { maxLength: 30 });
  const property = fc.property(
    fc.array(fc.option(publish), { maxLength: 6 }),
    fc.constantFrom(4, 5),
    cuts,
    (packets, protocolVersion, lengths) => {
      const seen = [];
      const handler = {
        publish: (one) => seen.push({ ...one, topic: textOf(one.topic), payload: textOf(one.payload) }),
        control: (bytes) => seen.push([...bytes]),
      };
      const framer = new Framer(handler, { maxPayloadBytes: LIMIT });
      framer.protocolVersion = protocolVersion;
      const payloadOf = (size) => "0123456789".repeat(20_000).slice(0, size);
      const encode = (one) =>
        mqttPacket.generate(one ? { cmd: "publish", ...one, payload: payloadOf(one.size) } : { cmd: "pingresp" }, {
          protocolVersion,
        });
      let rest = Buffer.concat(packets.map(encode));
      for (const length of [...lengths, 1e9]) {
        framer.push(rest.subarray(0, length));
        rest = rest.subarray(length);
      }
      const expected = ({ topic, size, qos, retain, dup, messageId }) => {
        return {
          topic,
          qos,
          retained: retain,
          duplicate: dup,
          id: qos && messageId,
          truncated: size > LIMIT,
          payload: payloadOf(size > LIMIT ? 4096 : size),
        };
      };
      expect(seen).toEqual(packets.map((one) => (one ? expected(one) : [0xd0, 0])));
    },
  );
  fc.assert(property, { seed: 10, numRuns: 300 });
});
