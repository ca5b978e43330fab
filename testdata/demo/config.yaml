# The config of `messwertd demo`. Meters and MaLos are made up.
store: demo.db
timezone: Europe/Vienna
broker: { url: "mqtt://127.0.0.1:1883" }
http: { address: "127.0.0.1:0" }
feeds:
  - name: energiedaten
    format: enerchart
    topic: energiedaten/#
    unit: Wh
    profiltyp: haushalt
    mappings:
      - { topic: energiedaten/AT0010000000000000001000000000001/consumption, malo: "10000000009" }
      - { topic: energiedaten/AT0010000000000000001000000000002/consumption, malo: "10000000017" }
      - { topic: energiedaten/AT0010000000000000001000000000003/consumption, malo: "10000000025" }
      - { topic: energiedaten/AT0010000000000000001000000000004/consumption, malo: "10000000033" }
      - { topic: energiedaten/AT0010000000000000001000000000005/feed_in, malo: "10000000041" }
      # This customer has not opted in to quarter hours.
      - { topic: energiedaten/AT0010000000000000001000000000007/consumption, malo: "10000000067", interval: 1d }
  - name: gateway
    format: thingsboard-gateway
    topic: v1/gateway/telemetry
    unit: kWh
    profiltyp: gewerbe
    mappings:
      - { device: Bakery, key: consumption, malo: "10000000059" }
      - { device: Bakery, key: total, obis: "1-0:1.8.0", malo: "10000000059" }
      # This meter sends only its register, from which the quarter hours are derived.
      - { device: Workshop, key: total, obis: "1-0:1.8.0", malo: "10000000075", derive: true }
