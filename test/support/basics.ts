import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { maloCheckDigit } from "../../src/canonical/malo.js";
import { onCleanup } from "./cleanup.js";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
/** 2025-03-16T00:00:00+01:00 */
export const T0 = 1_742_079_600;

export const slot = (n) => T0 + 900 * n;
export const iso = (seconds) => new Date(seconds * 1000).toISOString().replace(".000", "");
export const malo = (n) => `${1_000_000_000 + n}${maloCheckDigit(String(1_000_000_000 + n))}`;
export const range = (length) => Array.from({ length }, (_, index) => index);
export const parseLines = (text) =>
  text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));

export function tempFolder() {
  const folder = mkdtempSync(join(tmpdir(), "messwertd-test-"));
  onCleanup(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** Waits until `probe` gives something truthy, and returns that. */
export async function until(probe, timeoutMs = 20_000, everyMs = 10) {
  for (const deadline = Date.now() + timeoutMs; ; await sleep(everyMs)) {
    const result = await probe();
    if (result) return result;
    if (Date.now() > deadline) throw new Error(`timed out waiting for ${probe}`);
  }
}

export async function listenOnLoopback(server, port = 0) {
  await once(server.listen(port, "127.0.0.1"), "listening");
  return server.address().port;
}

/** From below the range of outgoing connections, so that none takes it while its server is down. */
export async function freePort() {
  for (let attempt = 0; ; attempt++) {
    const server = createServer();
    try {
      const port = await listenOnLoopback(server, 15_000 + Math.floor(Math.random() * 15_000));
      await once(server.close(), "close");
      return port;
    } catch (error) {
      if (attempt === 20) throw error;
    }
  }
}

/** A seeded generator: `random(n)` is a whole number below n. */
export function seeded(seed) {
  let state = seed >>> 0;
  return (below) => {
    state = (state + 0x9e3779b9) >>> 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return Math.floor((((mixed ^ (mixed >>> 15)) >>> 0) / 2 ** 32) * below);
  };
}
