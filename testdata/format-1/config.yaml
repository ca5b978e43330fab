store: messwerte.db
broker:
  url: mqtt://127.0.0.1:1883
listen:
  address: 127.0.0.1:0
webhook:
  address: 127.0.0.1:0
feeds:
  - name: energiedaten
    format: enerchart
    topic: energiedaten/#
    unit: Wh
    mappings:
      - topic: energiedaten/AT0000000000000000000000000000000/consumption
        malo: '10000000009'
      - topic: energiedaten/AT0000000000000000000000000000001/consumption
        malo: '10000000017'
      - topic: energiedaten/AT0000000000000000000000000000002/consumption
        malo: '10000000025'
        valid_to: '2025-03-20'
      - topic: energiedaten/AT0000000000000000000000000000003/consumption
        malo: '10000000033'
    profiltyp: haushalt
  - name: gateway
    format: thingsboard-gateway
    topic: v1/gateway/telemetry
    unit: kWh
    mappings:
      - device: Bakery
        key: consumption
        malo: '10000000041'
        factor: 60
        profiltyp: gewerbe
      - device: Bakery
        key: total
        obis: 1.8.0
        malo: '10000000041'
      - device: Roof
        key: feed_in
        malo: '10000000059'
        stamped: end
        tolerance_seconds: 30
  - name: direct
    input: listen
    format: thingsboard
    unit: kWh
    tokens:
      hall: example-token
    mappings:
      - device: hall
        key: consumption
        malo: '10000000067'
        status: wahr
  - name: push
    input: webhook
    format: energiedaten-webhook
    path: /hook
    auth:
      bearer_token: hook-token
    mappings:
      - device: AT0010000000000000001000000000001
        key: 1-1:1.9.0 P.01
        malo: '10000000075'
      - device: AT0010000000000000001000000000001
        key: 1-1:1.9.0 G.01
        malo: '10000000075'
        export: false
