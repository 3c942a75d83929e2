# promtool test rules deploy/alerts_test.yaml
rule_files: [helm/tidemark/files/alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a verdict that lasts gives one alert for all replicas, and one that passes gives none
    interval: 1m
    input_series:
      - series: tidemark_verdict_level{instance="a",app_id="broken",level="failing"}
        values: 1x20
      - series: tidemark_verdict_level{instance="b",app_id="broken",level="failing"}
        values: 1x20
      - series: tidemark_verdict_level{instance="a",app_id="passing",level="failing"}
        values: 0x13 1 0x6
      - series: tidemark_verdict{instance="a",app_id="renamed",level="warning",cause="field_missing"}
        values: 1x20
      - series: tidemark_verdict{instance="a",app_id="passing",level="warning",cause="late_events"}
        values: _x12 1x3 stale
    alert_rule_test:
      - eval_time: 14m
        alertname: TidemarkFailing
        exp_alerts:
          - exp_labels: {severity: critical, app_id: broken}
            exp_annotations:
              summary: The verdict on broken is "failing"; tidemark status says why.
              runbook: docs/runbook.md#tidemarkfailing
      - eval_time: 14m
        alertname: TidemarkWarning
        exp_alerts:
          - exp_labels: {severity: warning, app_id: renamed, cause: field_missing}
            exp_annotations:
              summary: The verdict on renamed is a warning, with the cause field_missing.
              runbook: docs/runbook.md#tidemarkwarning

  - name: a watermark that stops or never starts is stalled, and a quiet input is told apart
    interval: 1m
    input_series:
      - series: tidemark_open_windows{instance="moving",stage="windows",shard="0"}
        values: 5x60
      - series: tidemark_open_windows{instance="stops",stage="windows",shard="0"}
        values: 5x60
      - series: tidemark_open_windows{instance="never",stage="windows",shard="0"}
        values: 5x60
      - series: tidemark_open_windows{instance="quiet",stage="windows",shard="0"}
        values: 5x60
      - series: tidemark_open_windows{instance="advancing",stage="windows",shard="0"}
        values: 5x60
      - series: tidemark_watermark_timestamp_seconds{instance="moving",stage="windows",shard="0"}
        values: 0+60x60
      - series: tidemark_watermark_timestamp_seconds{instance="stops",stage="windows",shard="0"}
        values: 0+60x10 600x49
      - series: tidemark_watermark_timestamp_seconds{instance="quiet",stage="windows",shard="0"}
        values: 600x60
      - series: tidemark_watermark_timestamp_seconds{instance="advancing",stage="windows",shard="0"}
        values: 0+60x60
      - series: tidemark_watermark_hold{instance="stops",stage="windows",shard="0",cause="all_quiet"}
        values: 0x60
      - series: tidemark_watermark_hold{instance="quiet",stage="windows",shard="0",cause="all_quiet"}
        values: 1x60
      - series: tidemark_watermark_hold{instance="advancing",stage="windows",shard="0",cause="all_quiet"}
        values: 1x60
    alert_rule_test:
      - {eval_time: 4m, alertname: TidemarkWatermarkStalled, exp_alerts: []}
      - eval_time: 25m
        alertname: TidemarkWatermarkStalled
        exp_alerts:
          - exp_labels: {severity: warning, instance: stops, stage: windows, shard: "0"}
            exp_annotations:
              summary: The watermark of shard 0 on stops stands still, so no window fires.
              runbook: docs/runbook.md#tidemarkwatermarkstalled
          - exp_labels: {severity: warning, instance: never, stage: windows, shard: "0"}
            exp_annotations:
              summary: The watermark of shard 0 on never stands still, so no window fires.
              runbook: docs/runbook.md#tidemarkwatermarkstalled
      - {eval_time: 25m, alertname: TidemarkInputQuiet, exp_alerts: []}
      - eval_time: 40m
        alertname: TidemarkInputQuiet
        exp_alerts:
          - exp_labels: {severity: info, instance: quiet, stage: windows, shard: "0"}
            exp_annotations:
              summary: The input of shard 0 on quiet is quiet, and its last windows wait.
              runbook: docs/runbook.md#tidemarkinputquiet

  - name: a slow clock holds back, and a backlog does not
    interval: 1m
    input_series:
      - series: tidemark_data_lag_seconds{instance="clock",stage="windows",shard="0"}
        values: 600x20
      - series: tidemark_data_lag_seconds{instance="backlog",stage="windows",shard="0"}
        values: 600x20
      - series: tidemark_watermark_hold{instance="clock",stage="windows",shard="0",cause="old_timestamps"}
        values: 1x20
      - series: tidemark_watermark_hold{instance="backlog",stage="windows",shard="0",cause="old_timestamps"}
        values: 0x20
    alert_rule_test:
      - eval_time: 15m
        alertname: TidemarkOldTimestamps
        exp_alerts:
          - exp_labels: {severity: warning, instance: clock, stage: windows, shard: "0"}
            exp_annotations:
              summary: Old timestamps delay shard 0 on clock by 10m 0s.
              runbook: docs/runbook.md#tidemarkoldtimestamps

  - name: system lag counts when it lasts
    interval: 1m
    input_series:
      - series: tidemark_system_lag_seconds{instance="stuck",stage="windows",shard="0"}
        values: 0+60x20
      - series: tidemark_system_lag_seconds{instance="burst",stage="windows",shard="0"}
        values: 0 200 300 200 0x16
    alert_rule_test:
      - {eval_time: 10m, alertname: TidemarkSystemLagHigh, exp_alerts: []}
      - eval_time: 15m
        alertname: TidemarkSystemLagHigh
        exp_alerts:
          - exp_labels: {severity: warning, instance: stuck, stage: windows, shard: "0"}
            exp_annotations:
              summary: Work has waited 15m 0s for shard 0 on stuck.
              runbook: docs/runbook.md#tidemarksystemlaghigh

  - name: shares leave skipped records out, and no traffic is no share
    interval: 1m
    input_series:
      - series: tidemark_records_total{job="bad",outcome="aggregated"}
        values: 0+850x30
      - series: tidemark_records_total{job="bad",outcome="late"}
        values: 0+50x30
      - series: tidemark_records_total{job="bad",outcome="invalid"}
        values: 0+100x30
      - series: tidemark_records_total{job="bad",outcome="skipped"}
        values: 0+90000x30
      - series: tidemark_records_total{job="good",outcome="aggregated"}
        values: 0+998x30
      - series: tidemark_records_total{job="good",outcome="late"}
        values: 0+1x30
      - series: tidemark_records_total{job="good",outcome="invalid"}
        values: 0+1x30
      - series: tidemark_records_total{job="silent",outcome="late"}
        values: 0+0x30
      - series: tidemark_records_total{job="silent",outcome="invalid"}
        values: 0+0x30
    alert_rule_test:
      - eval_time: 25m
        alertname: TidemarkManyLateRecords
        exp_alerts:
          - exp_labels: {severity: warning, job: bad}
            exp_annotations:
              summary: 5% of the records of bad are late.
              runbook: docs/runbook.md#tidemarkmanylaterecords
      - eval_time: 25m
        alertname: TidemarkManyInvalidRecords
        exp_alerts:
          - exp_labels: {severity: warning, job: bad}
            exp_annotations:
              summary: 10% of the records of bad are invalid.
              runbook: docs/runbook.md#tidemarkmanyinvalidrecords

  - name: a failover is no outage, but a shard without a replica is, also when all have gone
    interval: 1m
    input_series:
      - series: tidemark_shards{app_id="failover",instance="b"}
        values: 1x30
      - series: tidemark_active_shards{app_id="failover",instance="a"}
        values: 1x10 stale
      - series: tidemark_active_shards{app_id="failover",instance="b"}
        values: 0x12 1x17
      - series: tidemark_shards{app_id="partly",instance="a"}
        values: 4x30
      - series: tidemark_active_shards{app_id="partly",instance="a"}
        values: 4x10 3x19
      - series: tidemark_shards{app_id="gone",instance="a"}
        values: 1x10 stale
      - series: tidemark_active_shards{app_id="gone",instance="a"}
        values: 1x10 stale
    alert_rule_test:
      - {eval_time: 14m, alertname: TidemarkNoActiveReplica, exp_alerts: []}
      - eval_time: 20m
        alertname: TidemarkNoActiveReplica
        exp_alerts:
          - exp_labels: {severity: critical, app_id: partly}
            exp_annotations:
              summary: A shard of partly has no active replica.
              runbook: docs/runbook.md#tidemarknoactivereplica
          - exp_labels: {severity: critical, app_id: gone}
            exp_annotations:
              summary: A shard of gone has no active replica.
              runbook: docs/runbook.md#tidemarknoactivereplica

  - name: a replica's shards share its limit, if it has one
    interval: 1m
    input_series:
      - series: tidemark_state_bytes{instance="full",stage="windows",shard="0"}
        values: 50x10
      - series: tidemark_state_bytes{instance="full",stage="windows",shard="1"}
        values: 25x10
      - series: tidemark_lookup_bytes{instance="full",table="ad"}
        values: 15x10
      - series: tidemark_state_limit_bytes{instance="full"}
        values: 100x10
      - series: tidemark_state_bytes{instance="half",stage="windows",shard="0"}
        values: 50x10
      - series: tidemark_state_limit_bytes{instance="half"}
        values: 100x10
      - series: tidemark_state_bytes{instance="unlimited",stage="windows",shard="0"}
        values: 900x10
    alert_rule_test:
      - eval_time: 8m
        alertname: TidemarkStateNearLimit
        exp_alerts:
          - exp_labels: {severity: warning, instance: full}
            exp_annotations:
              summary: The state on full is at 90% of its limit.
              runbook: docs/runbook.md#tidemarkstatenearlimit

  - name: one result that was too large is enough
    interval: 1m
    input_series:
      - series: tidemark_oversized_results_total{job="lists"}
        values: 0x3 1x30
      - series: tidemark_oversized_results_total{job="sums"}
        values: 0x34
    alert_rule_test:
      - eval_time: 30m
        alertname: TidemarkResultTooLarge
        exp_alerts:
          - exp_labels: {severity: warning, job: lists}
            exp_annotations:
              summary: A result of lists was too large for its topic, and is missing there.
              runbook: docs/runbook.md#tidemarkresulttoolarge
