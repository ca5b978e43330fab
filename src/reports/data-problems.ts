import { MEND } from "../common/errors.js";
import { count, listSome } from "../common/text.js";
import { DAY, formatMillis, QUARTER_HOUR } from "../common/time.js";
import { NEWS_FOR_MS, type Problem } from "../store/meta.js";
import { mirrorLag } from "../store/mirror-mark.js";
import { staleMessage } from "./caveats.js";
import type { Context } from "./context.js";
import type { Dismissals } from "./dismissals.js";
import { GAPS_WATCHED_DAYS } from "./recent-gaps.js";
import type { StatusReport } from "./status.js";
import { meterSpotter } from "./unmapped.js";

/** What is wrong with the store, or with what has arrived. */
export function* dataProblems(
  context: Context,
  { stale, silent, gaps, held, resets, totals }: StatusReport,
  dismissals: Dismissals,
): Generator<Problem> {
  const { store, now } = context;
  const damage = store.meta.get("damage");
  if (damage) yield { code: "damaged", message: `intake has met damage in ${damage.cause}; ${MEND}` };
  for (const { at, names = [], isFinished } of store.meta.get("erasures") ?? []) {
    if (isFinished) continue;
    const which = `the erasure ${names.length > 0 ? `of ${listSome(names, 20)} ` : ""}that began at ${formatMillis(at)}`;
    yield {
      code: "erasure_unfinished",
      message: `${which} has not finished; unless it is still at work, run it again`,
    };
  }
  if (stale.length > 0) yield { code: "stale", message: staleMessage(context, stale) };
  if (context.config.isMirrored && mirrorLag(store, now) > QUARTER_HOUR)
    yield {
      code: "mirror_behind",
      message: "values have waited over 15 minutes for the mirror; messwertd mirror, or its service's log, shows why",
    };
  if (silent.length > 0) {
    yield {
      code: "silent",
      message: `${count(silent.length, "series is", "series are")} silent; messwertd gaps lists what to ask the sender for`,
    };
  }
  if (gaps.length > 0) {
    yield {
      code: "gaps",
      message: `${count(gaps.length, "series has", "series have")} gaps in the last ${GAPS_WATCHED_DAYS} days; messwertd gaps lists what to ask the sender for`,
    };
  }
  if (held.length > 0) {
    const causes = [...new Set(held.map(({ cause }) => cause))].join(", ");
    yield {
      code: "held",
      message: `${count(totals.held, "value")} of ${count(held.length, "series")} may be wrong, and ${totals.held === 1 ? "is" : "are"} held (${causes}); messwertd held shows the remedy`,
    };
  }
  const news = resets.filter(
    ({ recent, malo, obis, timestamp }) =>
      recent && dismissals.isNews("reset", `${malo} ${obis}`, Date.parse(timestamp)),
  );
  const reset = [...new Set(news.map(({ malo }) => malo))];
  if (reset.length > 0) {
    yield {
      code: "reset",
      message: `a register was reset or its meter replaced: ${listSome(reset, 20)}; do not subtract readings across that time, or if it was a true rise, set max_kw above it`,
    };
  }
  const recent = store.rejects
    .totals()
    .filter(
      ({ feed, code, lastReceived, lastSequence }) =>
        now - lastReceived < DAY * 1000 && dismissals.isNews("rejects", `${code} ${feed}`, lastSequence),
    );
  if (recent.length > 0) {
    const codes = [...new Set(recent.map(({ code }) => code))].join(", ");
    yield {
      code: "rejects",
      message: `values were refused in the last 24 hours (${codes}); messwertd rejects shows why`,
    };
  }
  // Only new ones, and only what looks like a meter: a source may be left unmapped on purpose.
  const looksLikeMeter = meterSpotter(context.config.feeds);
  const newcomers = [...(stale.length > 0 ? [] : store.unmapped.newSince(now - NEWS_FOR_MS))]
    .filter(looksLikeMeter)
    .filter(({ feed, topic, device, key }) => dismissals.isNews("unmapped", [feed, topic, device, key].join("\0"), 0));
  if (newcomers.length > 0)
    yield {
      code: "unmapped",
      message: "a meter has begun to send values that no mapping covers; messwertd unmapped lists it",
    };
}
