/** "mswd" */
export const APPLICATION_ID = 0x6d737764;

const INITIAL = `
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT, WITHOUT ROWID;

-- Every message, in chunks of consecutive sequence numbers. The newest few are not packed yet.
CREATE TABLE journal (
  first INTEGER PRIMARY KEY,
  count INTEGER NOT NULL,
  last_received INTEGER,
  packed INTEGER NOT NULL,
  records BLOB NOT NULL
) STRICT;

-- Time that passed after a sequence number without the daemon seeing it pass: downtime, or a clock being set.
CREATE TABLE clock_gaps (sequence INTEGER PRIMARY KEY, millis INTEGER NOT NULL) STRICT;

CREATE TABLE series (
  id INTEGER PRIMARY KEY,
  malo TEXT NOT NULL,
  kind TEXT NOT NULL,
  obis TEXT NOT NULL,
  stale INTEGER NOT NULL DEFAULT 0,
  UNIQUE (malo, kind, obis)
) STRICT;

-- The mappings that made the rows, and what each has covered.
CREATE TABLE recipes (
  id INTEGER PRIMARY KEY,
  series INTEGER NOT NULL,
  recipe TEXT NOT NULL,
  bounds TEXT NOT NULL
) STRICT;
CREATE INDEX recipes_by_series ON recipes (series);

-- Apart from recipes, because every commit rewrites these and short rows share few pages.
CREATE TABLE recipe_use (
  recipe INTEGER PRIMARY KEY,
  added INTEGER NOT NULL,
  first_time INTEGER,
  last_time INTEGER,
  first_received INTEGER,
  last_received INTEGER,
  off_raster_minutes INTEGER NOT NULL,
  off_raster_time INTEGER
) STRICT;

-- The current values of one series: a UTC day of quarter hours, or an hour of register readings.
CREATE TABLE blocks (
  id INTEGER PRIMARY KEY,
  series INTEGER NOT NULL,
  start INTEGER NOT NULL,
  changed INTEGER NOT NULL,
  count INTEGER NOT NULL,
  slots TEXT,
  flags TEXT NOT NULL,
  vals TEXT NOT NULL,
  origins TEXT NOT NULL
) STRICT;
CREATE UNIQUE INDEX blocks_by_time ON blocks (series, start);
CREATE INDEX blocks_by_change ON blocks (changed);

-- The versions that one commit took out of a block, in the block's own encoding.
CREATE TABLE revisions (
  id INTEGER PRIMARY KEY,
  block INTEGER NOT NULL,
  changed INTEGER NOT NULL,
  count INTEGER NOT NULL,
  slots TEXT,
  flags TEXT NOT NULL,
  vals TEXT NOT NULL,
  origins TEXT NOT NULL
) STRICT;
CREATE INDEX revisions_by_block ON revisions (block, changed);

CREATE TABLE rejects (
  sequence INTEGER NOT NULL,
  position INTEGER NOT NULL,
  received INTEGER NOT NULL,
  feed TEXT NOT NULL,
  code TEXT NOT NULL,
  message TEXT NOT NULL,
  PRIMARY KEY (sequence, position)
) STRICT, WITHOUT ROWID;

CREATE TABLE reject_totals (
  feed TEXT NOT NULL,
  code TEXT NOT NULL,
  count INTEGER NOT NULL,
  last_received INTEGER NOT NULL,
  last_message TEXT NOT NULL,
  PRIMARY KEY (feed, code)
) STRICT, WITHOUT ROWID;

CREATE TABLE unmapped (
  feed TEXT NOT NULL,
  topic TEXT NOT NULL,
  device TEXT NOT NULL,
  key TEXT NOT NULL,
  count INTEGER NOT NULL,
  bounds TEXT NOT NULL,
  first_time INTEGER,
  last_time INTEGER,
  first_seen INTEGER NOT NULL,
  last_seen INTEGER NOT NULL,
  sample TEXT NOT NULL,
  PRIMARY KEY (topic, device, key, feed)
) STRICT, WITHOUT ROWID;

CREATE VIEW block_entries AS
SELECT s.malo, s.kind, s.obis, e.value,
  b.start + iif(s.kind = 'messwert', 900, 1) * coalesce(unicode(substr(b.slots, e.key + 1, 1)) - 32, e.key) AS unix_time,
  unicode(substr(b.flags, min(e.key + 1, length(b.flags)), 1)) - 32 AS flags
FROM series s CROSS JOIN blocks b ON b.series = s.id
  CROSS JOIN json_each('["' || replace(b.vals, ',', '","') || '"]') e
WHERE NOT s.stale AND b.count > 0;

CREATE VIEW messwerte AS
SELECT malo, obis, strftime('%Y-%m-%dT%H:%M:%SZ', unix_time, 'unixepoch') AS timestamp, 'PT15M' AS resolution, value,
  CASE flags & 3 WHEN 0 THEN 'wahr' WHEN 1 THEN 'vorlaeufig' ELSE 'ersatzwert' END AS status,
  'fremd' AS herkunft,
  CASE (flags >> 2) & 3 WHEN 0 THEN 'haushalt' WHEN 1 THEN 'gewerbe' WHEN 2 THEN 'industrie' ELSE 'unbekannt' END AS profiltyp,
  iif(flags & 16, 'einspeisung', 'bezug') AS richtung,
  (flags >> 5) & 1 AS exported, unix_time, CAST(value AS REAL) AS kwh
FROM block_entries WHERE kind = 'messwert';

CREATE VIEW zaehlerstaende AS
SELECT malo, obis, strftime('%Y-%m-%dT%H:%M:%SZ', unix_time, 'unixepoch') AS timestamp, value,
  (flags >> 5) & 1 AS exported, unix_time, CAST(value AS REAL) AS kwh
FROM block_entries WHERE kind = 'zaehlerstand';
`;

/** Entry n takes a store from `user_version` n to n + 1. A released entry never changes. */
export const MIGRATIONS: readonly string[] = [INITIAL];
