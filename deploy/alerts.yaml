# Prometheus alert rules. They expect the scrape job to be named messwertd.
groups:
  - name: messwertd
    rules:
      - alert: MesswertdDown
        expr: up{job="messwertd"} == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: messwertd does not answer. See systemctl status messwertd.
      - alert: MesswertdDisconnected
        expr: messwertd_broker_connected == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: messwertd has no connection to the broker, whose queue is filling. messwertd status names the cause.
      - alert: MesswertdNotReady
        expr: messwertd_ready == 0 unless messwertd_broker_connected == 0 unless messwertd_store_writable == 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: messwertd is connected but not subscribed. messwertd status names the cause.
      - alert: MesswertdReconnecting
        expr: increase(messwertd_broker_connects_total[15m]) > 10
        labels: { severity: critical }
        annotations:
          summary: The broker keeps ending the connection. Another client may be using the same id and taking the messages.
      - alert: MesswertdSessionLost
        expr: time() - messwertd_session_lost_timestamp_seconds < 86400 and messwertd_session_lost_timestamp_seconds > 0
        labels: { severity: critical }
        annotations:
          summary: The broker lost its queue. messwertd status gives the time span to ask the sender for again.
      - alert: MesswertdWritesFail
        expr: messwertd_store_writable == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The store cannot be written, so nothing is acknowledged. messwertd status or the log names the cause.
      - alert: MesswertdStoreDamaged
        expr: messwertd_store_damaged == 1
        labels: { severity: critical }
        annotations:
          summary: The store is damaged. Messages are still journalled; stop the daemon and run messwertd rebuild.
      # Until the first backup, it counts from the daemon's start.
      - alert: MesswertdBackupOld
        expr: >-
          time() - (messwertd_last_backup_timestamp_seconds > 0 or messwertd_start_timestamp_seconds) > 30 * 3600
        labels: { severity: critical }
        annotations:
          summary: No good backup for 30 hours. See journalctl -u messwertd-backup; it also fails on a damaged store.
      # A sender with one burst a day is quiet for 24 hours. Lower this for one that sends all day.
      - alert: MesswertdNothingArrives
        expr: >-
          time() - (messwertd_last_message_timestamp_seconds > 0 or messwertd_start_timestamp_seconds) > 30 * 3600
        labels: { severity: critical }
        annotations:
          summary: No message for 30 hours. Check that the sender is switched on, and the broker's ACL.
      - alert: MesswertdSeriesSilent
        expr: messwertd_series_silent > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Some meters have stopped sending. messwertd status lists them.
      - alert: MesswertdRejects
        expr: increase(messwertd_rejects_total[1h]) > 0 or (messwertd_rejects_total > 0 unless messwertd_rejects_total offset 1h)
        labels: { severity: warning }
        annotations:
          summary: Values were refused. messwertd rejects shows why.
      - alert: MesswertdNewUnmappedSource
        expr: delta(messwertd_unmapped_sources[1d]) > 0
        labels: { severity: warning }
        annotations:
          summary: A source without a mapping has begun to send. messwertd unmapped lists it.
      - alert: MesswertdLoginsRefused
        expr: increase(messwertd_refused_logins_total{input="webhook"}[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: The webhook refused a login. Five in a row switch the sender off.
      - alert: MesswertdNeedsReplay
        expr: messwertd_malos_stale > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: A config edit alters stored rows, so their MaLo cannot be exported until messwertd replay --apply.
      - alert: MesswertdValuesHeld
        expr: messwertd_values_held > 0
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: Values that may be wrong are held, and leave gaps. messwertd held gives cause and remedy.
      - alert: MesswertdReloadFailed
        expr: messwertd_config_loaded == 0
        labels: { severity: warning }
        annotations:
          summary: The config on disk was refused, and the next restart will fail. Run messwertd check.
      - alert: MesswertdMirrorBehind
        expr: messwertd_mirror_lag_seconds > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Values have not reached PostgreSQL. See journalctl -u messwertd-mirror.
      # The problems that have no rule of their own.
      - alert: MesswertdNeedsAttention
        expr: >-
          messwertd_problem{code=~"gaps|reset|pull_failed|listener_dropped|restored|rebuilt|erasure_unfinished|qos_0|session_capped|small_window|out_of_order"}
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: messwertd status reports {{ $labels.code }}, and says what to do.
