groups:
  - name: tidemark
    rules:
      # Every replica gives the verdict on the whole job, and its cause may change while the fault lasts.
      - alert: TidemarkFailing
        expr: max by (namespace, app_id) (tidemark_verdict_level{level="failing"}) == 1
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The verdict on {{ $labels.app_id }} is "failing"; tidemark status says why.
          runbook: docs/runbook.md#tidemarkfailing

      - alert: TidemarkWarning
        expr: max by (namespace, app_id, cause) (tidemark_verdict{level="warning"}) == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The verdict on {{ $labels.app_id }} is a warning, with the cause {{ $labels.cause }}.
          runbook: docs/runbook.md#tidemarkwarning

      # A shard that has never had a watermark has no series for it, so the rule
      # starts from one that every stage has.
      - alert: TidemarkWatermarkStalled
        expr: |
          tidemark_open_windows{stage="windows"}
            unless changes(tidemark_watermark_timestamp_seconds[5m]) > 0
            unless ignoring (cause) tidemark_watermark_hold{cause="all_quiet"} == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The watermark of shard {{ $labels.shard }} on {{ $labels.instance }} stands still, so no window fires.
          runbook: docs/runbook.md#tidemarkwatermarkstalled

      # One slow clock delays every result although the watermark moves.
      - alert: TidemarkOldTimestamps
        expr: |
          tidemark_data_lag_seconds{stage="windows"} > 300
            and ignoring (cause) tidemark_watermark_hold{cause="old_timestamps"} == 1
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Old timestamps delay shard {{ $labels.shard }} on {{ $labels.instance }} by {{ $value | humanizeDuration }}.
          runbook: docs/runbook.md#tidemarkoldtimestamps

      - alert: TidemarkInputQuiet
        expr: |
          tidemark_open_windows > 0
            unless changes(tidemark_watermark_timestamp_seconds[5m]) > 0
            and ignoring (cause) tidemark_watermark_hold{cause="all_quiet"} == 1
        for: 30m
        labels:
          severity: info
        annotations:
          summary: The input of shard {{ $labels.shard }} on {{ $labels.instance }} is quiet, and its last windows wait.
          runbook: docs/runbook.md#tidemarkinputquiet

      - alert: TidemarkSystemLagHigh
        expr: tidemark_system_lag_seconds > 120
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Work has waited {{ $value | humanizeDuration }} for shard {{ $labels.shard }} on {{ $labels.instance }}.
          runbook: docs/runbook.md#tidemarksystemlaghigh

      - alert: TidemarkManyLateRecords
        expr: |
          sum by (namespace, job) (rate(tidemark_records_total{outcome="late"}[10m]))
            / sum by (namespace, job) (rate(tidemark_records_total{outcome!="skipped"}[10m])) > 0.01
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the records of {{ $labels.job }} are late."
          runbook: docs/runbook.md#tidemarkmanylaterecords

      - alert: TidemarkManyInvalidRecords
        expr: |
          sum by (namespace, job) (rate(tidemark_records_total{outcome="invalid"}[10m]))
            / sum by (namespace, job) (rate(tidemark_records_total{outcome!="skipped"}[10m])) > 0.01
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value | humanizePercentage }} of the records of {{ $labels.job }} are invalid."
          runbook: docs/runbook.md#tidemarkmanyinvalidrecords

      # One missing result matters, and the verdict forgets it after a minute.
      - alert: TidemarkResultTooLarge
        expr: sum by (namespace, job) (increase(tidemark_oversized_results_total[1h])) > 0
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: A result of {{ $labels.job }} was too large for its topic, and is missing there.
          runbook: docs/runbook.md#tidemarkresulttoolarge

      # Looking back an hour keeps it firing when every replica has gone, and its series with it.
      - alert: TidemarkNoActiveReplica
        expr: |
          max by (namespace, app_id) (max_over_time(tidemark_shards[1h]))
            unless sum by (namespace, app_id) (tidemark_active_shards) >= max by (namespace, app_id) (tidemark_shards)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: A shard of {{ $labels.app_id }} has no active replica.
          runbook: docs/runbook.md#tidemarknoactivereplica

      - alert: TidemarkStateNearLimit
        expr: sum without (stage, shard, table) (tidemark_state_bytes or tidemark_lookup_bytes) / tidemark_state_limit_bytes > 0.8
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The state on {{ $labels.instance }} is at {{ $value | humanizePercentage }} of its limit.
          runbook: docs/runbook.md#tidemarkstatenearlimit
