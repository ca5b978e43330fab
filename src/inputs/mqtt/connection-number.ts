let previous = 0;

/** Differs for each MQTT connection. It follows the clock so as to differ across restarts too. */
export function nextConnectionNumber(): number {
  previous = Math.max(previous + 1, Date.now());
  return previous;
}
