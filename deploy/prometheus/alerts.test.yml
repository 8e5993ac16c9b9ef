rule_files:
  - alerts.yml
evaluation_interval: 1m

tests:
  - name: a target that stays down
    interval: 1m
    input_series:
      - { series: 'up{job="rowcast",instance="a:8083"}', values: 1 0x5 }
      - { series: 'up{job="rowcast",instance="restarted:8083"}', values: 1 1 0 0 1 1 }
      - { series: 'up{job="other",instance="c:9100"}', values: 0x6 }
    alert_rule_test:
      - { alertname: RowcastDown, eval_time: 2m }
      - alertname: RowcastDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, job: rowcast, instance: "a:8083" }
            exp_annotations:
              summary: Prometheus cannot scrape a:8083
              description: &down Check that rowcast is running, and that the scrape job has its credentials.

  - name: no target at all
    interval: 1m
    alert_rule_test:
      - alertname: RowcastDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: { severity: critical, job: rowcast }
            exp_annotations:
              summary: Prometheus cannot scrape any rowcast process
              description: *down

  - name: a halt or a failure, at once
    interval: 1m
    input_series:
      - { series: 'rowcast_state{connector="shop",state="halted"}', values: 0 1 }
      - { series: 'rowcast_state{connector="crm",state="failed"}', values: 0 1 }
      - { series: 'rowcast_state{connector="idle",state="paused"}', values: 1 1 }
    alert_rule_test:
      - { alertname: RowcastHalted, eval_time: 0m }
      - alertname: RowcastHalted
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, connector: shop, state: halted }
            exp_annotations:
              summary: shop has halted
              description: &halted The connector publishes nothing. `rowcast status` gives the cause and the fix.
          - exp_labels: { severity: critical, connector: crm, state: failed }
            exp_annotations:
              summary: crm has failed
              description: *halted

  - name: a held table at once, and its purge margin once that is short
    interval: 1m
    input_series:
      - { series: 'rowcast_held_tables{connector="shop"}', values: 0 1x10 }
      - { series: 'rowcast_held_tables{connector="crm"}', values: 0x11 }
      - { series: 'rowcast_held_purge_margin_seconds{connector="shop"}', values: _ 86400 3600x9 }
    alert_rule_test:
      - { alertname: RowcastTableHeld, eval_time: 0m }
      - alertname: RowcastTableHeld
        eval_time: 1m
        exp_alerts:
          - exp_labels: { severity: critical, connector: shop }
            exp_annotations:
              summary: shop has a held table
              description: The other tables go on. `rowcast status` gives the table, the cause and the fix.
      - { alertname: RowcastHeldPurgeNear, eval_time: 6m }
      - alertname: RowcastHeldPurgeNear
        eval_time: 8m
        exp_alerts:
          - exp_labels: { severity: critical, connector: shop }
            exp_annotations:
              summary: shop could lose a held table's changes in 1h 0m 0s
              description: Apply the table's fix, or raise binlog_expire_logs_seconds. After a purge it is only repaired from the present.

  - name: lasting retries with one brief success among them
    interval: 15s
    input_series:
      - { series: 'rowcast_state{connector="shop",state="retrying"}', values: 1x11 0 1x20 }
      - { series: 'rowcast_state{connector="brief",state="retrying"}', values: 1x8 0x24 }
    alert_rule_test:
      - { alertname: RowcastRetrying, eval_time: 4m }
      - alertname: RowcastRetrying
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, connector: shop }
            exp_annotations:
              summary: shop keeps retrying
              description: MySQL, Kafka or the registry is failing. The log says which.

  - name: lag across a move to another worker, but not while paused
    interval: 1m
    input_series:
      - { series: 'rowcast_lag_seconds{connector="shop",instance="a"}', values: 600x4 stale }
      - { series: 'rowcast_lag_seconds{connector="shop",instance="b"}', values: _x5 600x10 }
      - { series: 'rowcast_state{connector="shop",state="paused"}', values: 0x15 }
      - { series: 'rowcast_lag_seconds{connector="idle"}', values: 600+60x15 }
      - { series: 'rowcast_state{connector="idle",state="paused"}', values: 1x15 }
      - { series: 'rowcast_lag_seconds{connector="quick"}', values: 2x15 }
    alert_rule_test:
      - { alertname: RowcastLagging, eval_time: 9m }
      - alertname: RowcastLagging
        eval_time: 11m
        exp_alerts:
          - exp_labels: { severity: warning, connector: shop }
            exp_annotations:
              summary: shop is 10m 0s behind
              description: Look for a burst of writes, slow commits or retries.

  - name: a purge that is near
    interval: 1m
    input_series:
      - { series: 'rowcast_purge_margin_seconds{connector="shop"}', values: 3600-60x10 }
      - { series: 'rowcast_purge_margin_seconds{connector="safe"}', values: 86400x10 }
    alert_rule_test:
      - { alertname: RowcastPurgeNear, eval_time: 4m }
      - alertname: RowcastPurgeNear
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: critical, connector: shop }
            exp_annotations:
              summary: shop could lose its position in 55m 0s
              description: Raise binlog_expire_logs_seconds until the connector has caught up.

  - name: a blocked flag, even while other tables are resynced
    interval: 1m
    input_series:
      - { series: 'rowcast_flagged_tables{connector="shop"}', values: 2x20 }
      - { series: 'rowcast_blocked_tables{connector="shop"}', values: 1x20 }
      - { series: 'rowcast_resync_reads_total{connector="shop",side="table"}', values: 0+100x20 }
      - { series: 'rowcast_flagged_tables{connector="repaired"}', values: 1x10 0x10 }
      - { series: 'rowcast_blocked_tables{connector="repaired"}', values: 1x10 0x10 }
    alert_rule_test:
      - { alertname: RowcastNeedsResync, eval_time: 14m }
      - alertname: RowcastNeedsResync
        eval_time: 15m
        exp_alerts: &flagged
          - exp_labels: { severity: warning, connector: shop }
            exp_annotations:
              summary: shop has topics that may differ from their tables
              description: "`rowcast status` names the tables, and gives the fix for each flag that stays."

  - name: a flag whose resync stands still, but none that is being served
    interval: 1m
    input_series:
      - { series: 'rowcast_flagged_tables{connector="shop"}', values: 1x90 }
      - { series: 'rowcast_blocked_tables{connector="shop"}', values: 0x90 }
      - { series: 'rowcast_resync_reads_total{connector="shop",side="table"}', values: 0+100x5 500x85 }
      - { series: 'rowcast_rows_total{connector="shop",op="create"}', values: 0+100x90 }
      - { series: 'rowcast_flagged_tables{connector="long_topic"}', values: 1x90 }
      - { series: 'rowcast_resync_reads_total{connector="long_topic",side="table"}', values: 5x90 }
      - { series: 'rowcast_resync_reads_total{connector="long_topic",side="topic"}', values: 0+100x90 }
      - { series: 'rowcast_flagged_tables{connector="always_empty"}', values: 1x90 }
      - { series: 'rowcast_resyncs_total{connector="always_empty",cause="flag"}', values: 0+1x90 }
      - { series: 'rowcast_flagged_tables{connector="after_its_snapshot"}', values: 1x90 }
      - { series: 'rowcast_rows_total{connector="after_its_snapshot",op="read"}', values: 0+100x90 }
    alert_rule_test:
      - { alertname: RowcastNeedsResync, eval_time: 60m }
      - { alertname: RowcastNeedsResync, eval_time: 70m, exp_alerts: *flagged }

  - name: an audit's differences for an hour, also if they precede the first scrape
    interval: 1m
    input_series:
      - { series: 'rowcast_repaired_rows_total{connector="shop",cause="audit",difference="extra"}', values: 0x70 3x80 }
      - { series: 'rowcast_repaired_rows_total{connector="moved",cause="audit",difference="extra"}', values: _x71 3x80 }
      - { series: 'rowcast_repaired_rows_total{connector="exact",cause="audit",difference="extra"}', values: 0x150 }
      - { series: 'rowcast_repaired_rows_total{connector="exact",cause="flag",difference="extra"}', values: 0+9x150 }
    alert_rule_test:
      - { alertname: RowcastAuditFoundDifferences, eval_time: 70m }
      - alertname: RowcastAuditFoundDifferences
        eval_time: 72m
        exp_alerts:
          - exp_labels: { severity: warning, connector: shop }
            exp_annotations:
              summary: an audit of shop has repaired rows that changed unseen
              description: &audit "`rowcast status` names the tables. Look for writes under sql_log_bin=0."
          - exp_labels: { severity: warning, connector: moved }
            exp_annotations:
              summary: an audit of moved has repaired rows that changed unseen
              description: *audit
      - { alertname: RowcastAuditFoundDifferences, eval_time: 135m }

  - name: a table that stays unreadable
    interval: 1m
    input_series:
      - { series: 'rowcast_deferred_tables{connector="shop"}', values: 1x20 }
      - { series: 'rowcast_deferred_tables{connector="locked"}', values: 1x10 0x10 }
    alert_rule_test:
      - { alertname: RowcastTableUnreadable, eval_time: 14m }
      - alertname: RowcastTableUnreadable
        eval_time: 15m
        exp_alerts:
          - exp_labels: { severity: warning, connector: shop }
            exp_annotations:
              summary: shop cannot read a table for its snapshot
              description: "`rowcast status` names the table, the cause and the fix."

  - name: a snapshot that stands still while the stream moves
    interval: 1m
    input_series:
      - { series: 'rowcast_snapshot_tables{connector="shop"}', values: 1x30 }
      - { series: 'rowcast_state{connector="shop",state="running"}', values: 1x30 }
      - { series: 'rowcast_rows_total{connector="shop",op="read"}', values: 0+100x3 300x27 }
      - { series: 'rowcast_rows_total{connector="shop",op="create"}', values: 0+100x30 }
      - { series: 'rowcast_snapshot_tables{connector="reading"}', values: 1x30 }
      - { series: 'rowcast_state{connector="reading",state="running"}', values: 1x30 }
      - { series: 'rowcast_rows_total{connector="reading",op="read"}', values: 0+100x30 }
      - { series: 'rowcast_snapshot_tables{connector="queued"}', values: 1x30 }
      - { series: 'rowcast_state{connector="queued",state="running"}', values: 1x30 }
      - { series: 'rowcast_resync_reads_total{connector="queued",side="table"}', values: 0+100x30 }
      - { series: 'rowcast_snapshot_tables{connector="idle"}', values: 1x30 }
      - { series: 'rowcast_state{connector="idle",state="running"}', values: 0x30 }
      - { series: 'rowcast_snapshot_tables{connector="done"}', values: 0x30 }
      - { series: 'rowcast_state{connector="done",state="running"}', values: 1x30 }
    alert_rule_test:
      - { alertname: RowcastSnapshotStalled, eval_time: 20m }
      - alertname: RowcastSnapshotStalled
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, connector: shop }
            exp_annotations:
              summary: shop has an unfinished snapshot but reads no rows
              description: Look in MySQL's process list for a slow query or a lock.
