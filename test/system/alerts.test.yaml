rule_files: [../../deploy/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a healthy daemon raises nothing
    interval: 1m
    input_series:
      - { series: messwertd_ready, values: 1x180 }
      - { series: messwertd_mirror_lag_seconds, values: 2x180 }
      - { series: messwertd_store_damaged, values: 0x180 }
      - { series: messwertd_last_backup_timestamp_seconds, values: 1x180 }
      - { series: messwertd_broker_connected, values: 1x180 }
      - { series: messwertd_store_writable, values: 1x180 }
      - { series: messwertd_session_lost_timestamp_seconds, values: 0x180 }
      - { series: messwertd_last_message_timestamp_seconds, values: 0+60x180 }
      - { series: 'messwertd_rejects_total{code="no_value"}', values: 3x180 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 3h, exp_samples: [] }
  - name: each failure raises its own alert
    interval: 1m
    input_series:
      - { series: messwertd_ready, values: 0x1900 }
      - { series: messwertd_broker_connected, values: 0x1900 }
      - { series: messwertd_store_writable, values: 0x1900 }
      - { series: messwertd_session_lost_timestamp_seconds, values: 0x1800 108000x100 }
      - { series: messwertd_start_timestamp_seconds, values: 0x1900 }
      - { series: messwertd_last_message_timestamp_seconds, values: 0x1900 }
      - { series: messwertd_series_silent, values: 2x1900 }
      - { series: messwertd_values_held, values: 1x1900 }
      - { series: messwertd_store_damaged, values: 1x1900 }
      - { series: messwertd_last_backup_timestamp_seconds, values: 1x1900 }
      - { series: messwertd_mirror_lag_seconds, values: 0+60x1900 }
      - { series: 'messwertd_rejects_total{code="no_value"}', values: 0x1850 1x50 }
      - { series: 'messwertd_problem{code="gaps"}', values: 1x1900 }
      - { series: 'messwertd_problem{code="silent"}', values: 1x1900 }
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 31h
        exp_samples:
          - { labels: '{alertname="MesswertdDisconnected"}', value: 1 }
          - { labels: '{alertname="MesswertdSessionLost"}', value: 1 }
          - { labels: '{alertname="MesswertdWritesFail"}', value: 1 }
          - { labels: '{alertname="MesswertdNothingArrives"}', value: 1 }
          - { labels: '{alertname="MesswertdSeriesSilent"}', value: 1 }
          - { labels: '{alertname="MesswertdValuesHeld"}', value: 1 }
          - { labels: '{alertname="MesswertdMirrorBehind"}', value: 1 }
          - { labels: '{alertname="MesswertdRejects"}', value: 1 }
          - { labels: '{alertname="MesswertdStoreDamaged"}', value: 1 }
          - { labels: '{alertname="MesswertdBackupOld"}', value: 1 }
          - { labels: '{alertname="MesswertdNeedsAttention"}', value: 1 }
