# messwertd's config. `messwertd check` tells whether it is valid.
# Relative paths start at this file. ${NAME} in any value is taken from the environment.

# The SQLite file. Under the systemd unit, write /var/lib/messwertd/messwerte.db.
store: messwerte.db

# What "a day" means in flags, for daily values, in gaps and on the page.
timezone: Europe/Berlin

# Before you rely on a Mosquitto, raise its max_queued_messages and turn on persistence: by default it
# drops all but 1,000 messages while messwertd is away. See docs/broker.md.
broker:
  url: mqtt://127.0.0.1:1883 # mqtt, mqtts, ws or wss
  # client_id: messwertd-site1 # default: made once, and kept in the store
  # username: messwertd
  # password_file: broker.pass
  # tls: { ca_file: ca.pem, cert_file: client.pem, key_file: client.key }
# The status page, the read API, /healthz, /readyz and /metrics.
http:
  address: 127.0.0.1:9583

# mirror: # for messwertd mirror
#   url: postgres://messwertd@127.0.0.1:5432/meters
#   password_file: mirror.pass

feeds:
  - name: energiedaten
    format: enerchart # one value per message: {"val": 310.0, "ts": 1742079600}
    topic: energiedaten/#
    # The messages do not state their unit, so there is no default. Compare your first value with the
    # meter's portal. If it was wrong, correct it here and run `messwertd replay --apply`.
    unit: Wh
    mappings:
      - topic: energiedaten/AT0010000000000000001000000000001/consumption
        malo: "68283561554" # no MaLo? `messwertd malo 1000000001` completes ten digits to a valid one
        profiltyp: haushalt # or gewerbe, industrie, unbekannt (default)
        # obis: "1-1:1.9.0" # default: from the topic's last level (consumption, feed_in, or a code)
        # kind: messwert # or zaehlerstand; default: from the OBIS code
        # richtung: bezug # or einspeisung; default: from the OBIS code
        # factor: 1 # transformer ratio
        # status: vorlaeufig # or wahr, ersatzwert
        # stamped: start # end, if the sender stamps a quarter hour with its end
        # interval: 15m # or 1m, 3m, 5m, 30m, 1h, 1d; default: judged by the stamps, and held if in doubt
        # max_kw: 500 # a value above this is held; default: 500 for haushalt, else 2000000
        # plausibility: true # false lets every value through
        # derive: false # for a register: also make its quarter hours
        # tolerance_seconds: 0 # a value this close to a quarter hour is moved onto it
        # valid_from: 2026-01-01 # by the value's timestamp
        # valid_to: 2030-01-01 # the first instant that is no longer covered; this is how to retire a meter
        # received_from: 2026-01-01 # the same by arrival, for a sender that changed its unit
        # received_to: 2030-01-01
        # expect_within_hours: 48 # how late a value may be before it is a gap
        # export: true # only one OBIS code of a MaLo can be exported
    # mappings_file: meters.csv # more mappings from a spreadsheet, with these fields as columns

  # - name: hall
  #   format: thingsboard
  #   topic: tb/{device}/v1/devices/me/telemetry
  #   unit: kWh
  #   mappings:
  #     - { device: hall-1, key: "1-1:2.9.0 P.01", malo: "52291008369" }
  #     - { device: hall-1, key: total, obis: "1-0:1.8.0", malo: "80167773998" }

  # - name: gateway
  #   format: thingsboard-gateway # device names come from the payload
  #   topic: v1/gateway/telemetry
  #   unit: kWh
  #   mappings:
  #     - { device: Meter A, key: consumption, malo: "79774733982", factor: 60 }
