/** "mswd" */
export const APPLICATION_ID = 0x6d737764;

/** Once released, a format never changes. A new one needs a converter from each earlier one, in `src/upgrade`. */
export const FORMAT_VERSION = 2;

/** SQLite keeps it up with every write. It must name all other columns, in their order. */
function checksum(columns: string): string {
  return `checksum INTEGER AS (checksum_of(${columns})) STORED`;
}

export const SCHEMA = `
CREATE TABLE meta (
  key TEXT PRIMARY KEY,
  value TEXT NOT NULL,
  ${checksum("key, value")}
) STRICT, WITHOUT ROWID;

-- Every message. A segment holds the sequence numbers from first on, sorted by bucket and cut into chunks, which have
-- the ids from first on. The newest few commits are not packed yet: each is a segment of one chunk. A message that
-- was erased, or lost to damage, is in no chunk.
CREATE TABLE journal (
  id INTEGER PRIMARY KEY,
  next INTEGER NOT NULL,
  first INTEGER NOT NULL,
  count INTEGER NOT NULL,
  last_received INTEGER,
  latest_stamp INTEGER NOT NULL,
  lowest_bucket INTEGER NOT NULL,
  highest_bucket INTEGER NOT NULL,
  packed INTEGER NOT NULL,
  chunk_sum INTEGER NOT NULL,
  head_sum INTEGER NOT NULL,
  chunk BLOB NOT NULL
) STRICT;

-- The journal's index by source: each way that messages have come by, and the format that they were read in.
CREATE TABLE channels (
  topic TEXT NOT NULL,
  sender TEXT NOT NULL,
  feed TEXT NOT NULL,
  input TEXT NOT NULL,
  format TEXT NOT NULL,
  id INTEGER NOT NULL,
  ${checksum("topic, sender, feed, input, format, id")},
  PRIMARY KEY (topic, sender, feed, input, format)
) STRICT, WITHOUT ROWID;

-- The buckets of the devices that payloads name, by the hash of the name.
CREATE TABLE channel_devices (
  device INTEGER NOT NULL,
  channel INTEGER NOT NULL,
  bucket INTEGER NOT NULL,
  ${checksum("device, channel, bucket")},
  PRIMARY KEY (device, channel, bucket)
) STRICT, WITHOUT ROWID;

-- When sequence numbers became visible, a run of commits to a row. The steps lead back from the last one, each by a
-- number of messages and a number of milliseconds.
CREATE TABLE commits (
  last INTEGER PRIMARY KEY,
  first_at INTEGER NOT NULL,
  last_at INTEGER NOT NULL,
  steps TEXT NOT NULL,
  ${checksum("last, first_at, last_at, steps")}
) STRICT;

-- Time that passed after a sequence number without the daemon seeing it pass: downtime, or a clock being set.
CREATE TABLE clock_gaps (
  sequence INTEGER PRIMARY KEY,
  millis INTEGER NOT NULL,
  ${checksum("sequence, millis")}
) STRICT;

-- The mappings in force. A verified MaLo's values are exactly what the journal gives by these.
CREATE TABLE feeds (
  id INTEGER PRIMARY KEY,
  settings TEXT NOT NULL UNIQUE,
  ${checksum("id, settings")}
) STRICT;
CREATE TABLE mappings (
  malo TEXT PRIMARY KEY,
  version INTEGER NOT NULL,
  verified INTEGER NOT NULL,
  list TEXT NOT NULL,
  ${checksum("malo, version, verified, list")}
) STRICT, WITHOUT ROWID;
CREATE INDEX mappings_by_version ON mappings (version);
CREATE INDEX mappings_awaiting_import ON mappings (malo) WHERE verified = 2;

-- The journal's messages of an import count only while its state is done.
CREATE TABLE imports (
  id INTEGER PRIMARY KEY,
  state TEXT NOT NULL,
  at INTEGER NOT NULL,
  details TEXT NOT NULL,
  ${checksum("id, state, at, details")}
) STRICT;

-- The meter of each stretch of a series. The stretches divide all time, so their outer ends are infinite.
CREATE TABLE meters (
  malo TEXT NOT NULL,
  kind TEXT NOT NULL,
  obis TEXT NOT NULL,
  start REAL NOT NULL,
  end REAL NOT NULL,
  meter TEXT NOT NULL,
  expect_within_hours REAL NOT NULL,
  ${checksum("malo, kind, obis, start, end, meter, expect_within_hours")},
  PRIMARY KEY (malo, kind, obis, start)
) STRICT, WITHOUT ROWID;

-- A MaLo's mappings and meters as they were until an instant.
CREATE TABLE former_mappings (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  malo TEXT NOT NULL,
  until INTEGER,
  list TEXT NOT NULL,
  meters TEXT NOT NULL,
  ${checksum("id, malo, until, list, meters")}
) STRICT;

-- The config's time zone: its seconds east of UTC, from each change on.
CREATE TABLE offsets (
  since INTEGER PRIMARY KEY,
  seconds INTEGER NOT NULL,
  ${checksum("since, seconds")}
) STRICT;

CREATE TABLE series (
  id INTEGER PRIMARY KEY,
  malo TEXT NOT NULL,
  kind TEXT NOT NULL,
  obis TEXT NOT NULL,
  edition INTEGER NOT NULL,
  ${checksum("id, malo, kind, obis, edition")},
  UNIQUE (malo, kind, obis)
) STRICT;

-- A replay writes a new edition of a series beside the current one, and then switches to it. Until then it does not
-- know the sequence number of its changes, so it writes minus the edition's id, which stands for switched_at.
CREATE TABLE editions (
  id INTEGER PRIMARY KEY AUTOINCREMENT,
  series INTEGER NOT NULL,
  switched_at INTEGER,
  ${checksum("id, series, switched_at")}
) STRICT;
CREATE INDEX editions_by_switch ON editions (switched_at) WHERE switched_at > 0;

-- The entries of one series: a local day of Messwerte, or an hour of register readings. The columns from count to
-- vals are the rows, as text that export copies and the views can read.
CREATE TABLE blocks (
  id INTEGER PRIMARY KEY,
  edition INTEGER NOT NULL,
  start INTEGER NOT NULL,
  seconds INTEGER NOT NULL,
  change_round INTEGER NOT NULL,
  change_sequence INTEGER NOT NULL,
  marks INTEGER NOT NULL,
  held INTEGER NOT NULL,
  lines_sum INTEGER NOT NULL,
  entries_sum INTEGER NOT NULL,
  count INTEGER NOT NULL,
  slots TEXT NOT NULL,
  flags TEXT NOT NULL,
  vals TEXT NOT NULL,
  other_vals TEXT NOT NULL,
  details TEXT NOT NULL
) STRICT;
CREATE UNIQUE INDEX blocks_by_time ON blocks (edition, start);
CREATE INDEX blocks_by_change ON blocks (change_round);
CREATE INDEX blocks_with_marks ON blocks (edition, start, seconds, marks, held) WHERE marks > 0;

-- The sum of the starts of an edition's blocks, and a time after which it has none.
CREATE TABLE extents (edition INTEGER PRIMARY KEY, starts INTEGER NOT NULL, until INTEGER NOT NULL) STRICT;

-- The versions that one commit took out of a block. Once erased, only the times of rows are left, for cursors.
CREATE TABLE revisions (
  id INTEGER PRIMARY KEY,
  series INTEGER NOT NULL,
  start INTEGER NOT NULL,
  seconds INTEGER NOT NULL,
  change_sequence INTEGER NOT NULL,
  vals TEXT NOT NULL,
  other_vals TEXT NOT NULL,
  details TEXT NOT NULL,
  erased_at INTEGER NOT NULL,
  ${checksum("id, series, start, seconds, change_sequence, vals, other_vals, details, erased_at")}
) STRICT;
CREATE INDEX revisions_by_time ON revisions (series, start);
CREATE INDEX revisions_by_change ON revisions (change_sequence);
CREATE INDEX revisions_erased ON revisions (erased_at) WHERE erased_at > 0;

CREATE TABLE rejects (
  sequence INTEGER NOT NULL,
  malo TEXT NOT NULL,
  position INTEGER NOT NULL,
  bucket INTEGER NOT NULL,
  received INTEGER NOT NULL,
  stamp INTEGER,
  feed TEXT NOT NULL,
  code TEXT NOT NULL,
  message TEXT NOT NULL,
  ${checksum("sequence, malo, position, bucket, received, stamp, feed, code, message")},
  PRIMARY KEY (sequence, malo, position)
) STRICT, WITHOUT ROWID;
CREATE INDEX rejects_by_bucket ON rejects (bucket);
CREATE INDEX rejects_ahead ON rejects (stamp) WHERE code = 'bad_timestamp' AND stamp IS NOT NULL;

CREATE TABLE reject_totals (
  feed TEXT NOT NULL,
  code TEXT NOT NULL,
  count INTEGER NOT NULL,
  last_sequence INTEGER NOT NULL,
  last_received INTEGER NOT NULL,
  last_message TEXT NOT NULL,
  ${checksum("feed, code, count, last_sequence, last_received, last_message")},
  PRIMARY KEY (feed, code)
) STRICT, WITHOUT ROWID;

CREATE TABLE unmapped (
  bucket INTEGER NOT NULL,
  feed TEXT NOT NULL,
  topic TEXT NOT NULL,
  device TEXT NOT NULL,
  key TEXT NOT NULL,
  count INTEGER NOT NULL,
  is_mapped INTEGER NOT NULL,
  has_good_stamp INTEGER NOT NULL,
  first_seen INTEGER NOT NULL,
  last_seen INTEGER NOT NULL,
  sample TEXT NOT NULL,
  ${checksum("bucket, feed, topic, device, key, count, is_mapped, has_good_stamp, first_seen, last_seen, sample")},
  PRIMARY KEY (bucket, feed, topic, device, key)
) STRICT, WITHOUT ROWID;

CREATE VIEW block_rows AS
SELECT *, date(unix_time + (SELECT seconds FROM offsets WHERE since <= unix_time ORDER BY since DESC LIMIT 1), 'unixepoch')
  AS local_date
FROM (SELECT s.malo, s.kind, s.obis, m.meter, m.start AS meter_start, m.end AS meter_end, e.value,
  b.start + iif(s.kind = 'messwert', 900, 1) *
    (coalesce(unicode(substr(b.slots, e.key + 1, 1)), unicode(b.slots) + e.key) - 32) AS unix_time,
  unicode(substr(b.flags, min(e.key + 1, length(b.flags)), 1)) - 32 AS flags
FROM series s LEFT JOIN meters m ON m.malo = s.malo AND m.kind = s.kind AND m.obis = s.obis
  CROSS JOIN blocks b ON b.edition = s.edition
  CROSS JOIN json_each('["' || replace(b.vals, ',', '","') || '"]') e
WHERE b.count > 0)
WHERE (coalesce(meter_start, -9e999) = -9e999 OR unix_time >= meter_start)
  AND (coalesce(meter_end, 9e999) = 9e999 OR unix_time < meter_end);

CREATE VIEW messwerte AS
SELECT malo, obis, strftime('%Y-%m-%dT%H:%M:%SZ', unix_time, 'unixepoch') AS timestamp, 'PT15M' AS resolution, value,
  CASE flags & 3 WHEN 0 THEN 'wahr' WHEN 1 THEN 'vorlaeufig' ELSE 'ersatzwert' END AS status,
  iif(flags & 64, 'mqa', 'fremd') AS herkunft,
  CASE (flags >> 2) & 3 WHEN 0 THEN 'haushalt' WHEN 1 THEN 'gewerbe' WHEN 2 THEN 'industrie' ELSE 'unbekannt' END AS profiltyp,
  iif(flags & 16, 'einspeisung', 'bezug') AS richtung,
  (flags >> 5) & 1 AS exported, unix_time, CAST(value AS REAL) AS kwh, meter, local_date
FROM block_rows WHERE kind = 'messwert';

CREATE VIEW zaehlerstaende AS
SELECT malo, obis, strftime('%Y-%m-%dT%H:%M:%SZ', unix_time, 'unixepoch') AS timestamp, value,
  (flags >> 5) & 1 AS exported, unix_time, CAST(value AS REAL) AS kwh, meter, local_date
FROM block_rows WHERE kind = 'zaehlerstand';
`;
