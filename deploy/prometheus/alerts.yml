# The rules aggregate by connector, so that an alert's timer keeps running when a connector moves to another worker.
groups:
  - name: rowcast
    rules:
      # Service discovery drops a target that is gone, which leaves no `up` to be 0.
      - alert: RowcastDown
        expr: up{job="rowcast"} == 0 or absent(up{job="rowcast"})
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: 'Prometheus cannot scrape {{ or $labels.instance "any rowcast process" }}'
          description: Check that rowcast is running, and that the scrape job has its credentials.

      - alert: RowcastHalted
        expr: max by (connector, state) (rowcast_state{state=~"halted|failed"}) == 1
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.connector }} has {{ $labels.state }}"
          description: The connector publishes nothing. `rowcast status` gives the cause and the fix.

      - alert: RowcastTableHeld
        expr: max by (connector) (rowcast_held_tables) > 0
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.connector }} has a held table"
          description: The other tables go on. `rowcast status` gives the table, the cause and the fix.

      - alert: RowcastHeldPurgeNear
        expr: min by (connector) (rowcast_held_purge_margin_seconds) < 6 * 3600
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.connector }} could lose a held table's changes in {{ $value | humanizeDuration }}"
          description: Apply the table's fix, or raise binlog_expire_logs_seconds. After a purge it is only repaired from the present.

      # The rule uses an average, so that a brief successful connection does not restart the timer.
      - alert: RowcastRetrying
        expr: max by (connector) (avg_over_time(rowcast_state{state="retrying"}[2m])) > 0.5
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.connector }} keeps retrying"
          description: MySQL, Kafka or the registry is failing. The log says which.

      # A paused or stopped connector lags on purpose, and RowcastHalted reports a halted or failed connector.
      - alert: RowcastLagging
        expr: |
          max by (connector) (rowcast_lag_seconds) > 300
          unless on (connector) rowcast_state{state=~"paused|stopped|halted|failed"} == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.connector }} is {{ $value | humanizeDuration }} behind"
          description: Look for a burst of writes, slow commits or retries.

      # Keep the threshold well under the server's binlog retention, or this alert always fires.
      - alert: RowcastPurgeNear
        expr: min by (connector) (rowcast_purge_margin_seconds) < 6 * 3600
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.connector }} could lose its position in {{ $value | humanizeDuration }}"
          description: Raise binlog_expire_logs_seconds until the connector has caught up.

      # A flag that is being served is no alarm, however long its resync takes. The window is long, because a table
      # that is flagged often rests between its resyncs.
      - alert: RowcastNeedsResync
        expr: |
          max by (connector) (rowcast_blocked_tables) > 0
          or max by (connector) (rowcast_flagged_tables) > 0
          unless on (connector) rate(rowcast_resync_reads_total[45m]) > 0
          unless on (connector) rate(rowcast_resyncs_total[45m]) > 0
          unless on (connector) rate(rowcast_rows_total{op="read"}[45m]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.connector }} has topics that may differ from their tables"
          description: "`rowcast status` names the tables, and gives the fix for each flag that stays."

      # `increase` misses a series that is above 0 at its first scrape, so the second half looks for such a series.
      - alert: RowcastAuditFoundDifferences
        expr: |
          sum by (connector) (increase(rowcast_repaired_rows_total{cause="audit"}[1h])) > 0
          or sum by (connector) (
            rowcast_repaired_rows_total{cause="audit"} unless rowcast_repaired_rows_total{cause="audit"} offset 1h
          ) > 0
        labels:
          severity: warning
        annotations:
          summary: "an audit of {{ $labels.connector }} has repaired rows that changed unseen"
          description: "`rowcast status` names the tables. Look for writes under sql_log_bin=0."

      # The delay lets a lock or a failover pass.
      - alert: RowcastTableUnreadable
        expr: max by (connector) (rowcast_deferred_tables) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.connector }} cannot read a table for its snapshot"
          description: "`rowcast status` names the table, the cause and the fix."

      # A snapshot may have to wait its turn behind a resync, which reads rows without publishing them.
      - alert: RowcastSnapshotStalled
        expr: |
          max by (connector) (rowcast_snapshot_tables) > 0
          and on (connector) rowcast_state{state="running"} == 1
          unless on (connector) rate(rowcast_rows_total{op="read"}[5m]) > 0
          unless on (connector) rate(rowcast_resync_reads_total[5m]) > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.connector }} has an unfinished snapshot but reads no rows"
          description: Look in MySQL's process list for a slow query or a lock.
