export const median = (numbers) => numbers.toSorted((a, b) => a - b)[Math.floor(numbers.length / 2)];

export async function seconds(work) {
  const startedAt = performance.now();
  await work();
  return (performance.now() - startedAt) / 1000;
}

/** Runs the contestants in turn, several times over, so that a drift of the machine hits all alike. Gives each one's medians. */
export async function alternate(runs, contestants) {
  const results = Object.fromEntries(Object.keys(contestants).map((name) => [name, []]));
  for (let run = 0; run < runs; run++) {
    for (const [name, measure] of Object.entries(contestants)) results[name].push(await measure());
  }
  const medians = (all) =>
    typeof all[0] === "number"
      ? median(all)
      : Object.fromEntries(Object.keys(all[0]).map((key) => [key, median(all.map((one) => one[key]))]));
  return Object.fromEntries(Object.entries(results).map(([name, all]) => [name, medians(all)]));
}

export const figure = (number) => Number(number.toPrecision(3)).toLocaleString("en-US");
export const times = (one, other) => `${figure(one / other)}x`;
export const millis = (time) => `${figure(time * 1000)} ms`;

export function heading(title, ...columns) {
  console.log(`\n| ${[title, ...columns].join(" | ")} |\n|${"---|".repeat(columns.length + 1)}`);
}

export function row(...cells) {
  console.log(`| ${cells.join(" | ")} |`);
}

/** A figure counts only if the result was right. */
export function check(what, actual, expected) {
  if (actual !== expected) throw new Error(`${what} is ${actual}, not ${expected}`);
}
