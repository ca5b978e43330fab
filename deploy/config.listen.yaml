# messwertd's config for ThingsBoard devices that connect straight to it, with no broker.
# `messwertd check` tells whether it is valid. Relative paths start at this file.

# The SQLite file. Under the systemd unit, write /var/lib/messwertd/messwerte.db.
store: messwerte.db

# What "a day" means in flags, in gaps and on the page.
timezone: Europe/Berlin

listen:
  # For devices on other machines, write 0.0.0.0:8883 and add a certificate.
  address: 127.0.0.1:1884
  # tls: { cert_file: server.pem, key_file: server.key }
# The status page, the read API, /healthz, /readyz and /metrics.
http:
  address: 127.0.0.1:9583

feeds:
  - name: direct
    input: listen
    format: thingsboard # or thingsboard-gateway
    # The messages do not state their unit, so there is no default. Compare your first value with the meter.
    unit: kWh
    # A device gives its token as the MQTT user name. To send a value by hand:
    #   mosquitto_pub -p 1884 -q 1 -u TOKEN -t v1/devices/me/telemetry -m '{"ts":1742079600000,"values":{"consumption":0.31}}'
    tokens:
      meter-1: "${METER_1_TOKEN}"
    mappings:
      # No MaLo? `messwertd malo 1000000001` completes ten digits to a valid one.
      - { device: meter-1, key: consumption, malo: "18772821068", profiltyp: haushalt }
