# Each alert is silent at first, then fires for one instance alone.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="muster",instance="a"}', values: '1 0x9'}
      - {series: 'up{job="muster",instance="b"}', values: '1 0 1x8'}
    alert_rule_test:
      - {alertname: MusterDown, eval_time: 1m, exp_alerts: []}
      - alertname: MusterDown
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: muster, instance: a}
            exp_annotations:
              summary: "a does not answer. If it has died and is not in a cluster, every job on it needs a restart."
  - interval: 1m
    input_series:
      - {series: 'muster_findings{job="muster",instance="a",kind="slow-rank"}', values: '1x20'}
      - {series: 'muster_findings{job="muster",instance="b",kind="slow-rank"}', values: '1x9 0x10'}
    alert_rule_test:
      - {alertname: MusterSlowRank, eval_time: 14m, exp_alerts: []}
      - alertname: MusterSlowRank
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: info, job: muster, instance: a, kind: slow-rank}
            exp_annotations:
              summary: "One rank slows a job on a. `muster status` names it and its host."
  - interval: 1m
    # A job has crashed and gone. Its finding stays for a while, but holds nothing up.
    input_series:
      - {series: 'muster_findings{job="muster",instance="a",kind="lost-worker"}', values: '0 1x9'}
      - {series: 'muster_blocking_findings{job="muster",instance="a",kind="lost-worker"}', values: '0x10'}
      - {series: 'muster_worst_job_failures{job="muster",instance="a"}', values: '0 1x9'}
    alert_rule_test:
      - {alertname: MusterJobFailed, eval_time: 0m, exp_alerts: []}
      - {alertname: MusterJobStuck, eval_time: 7m, exp_alerts: []}
      - alertname: MusterJobFailed
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, job: muster, instance: a}
            exp_annotations:
              summary: "A job on a has failed. `muster history` has the cause."
  - interval: 1m
    input_series:
      - {series: 'muster_blocking_findings{job="muster",instance="a",kind="missing-rank"}', values: '1x9'}
      - {series: 'muster_findings{job="muster",instance="a",kind="refused-client"}', values: '1x9'}
      - {series: 'muster_blocking_findings{job="muster",instance="b",kind="stalled-wait"}', values: '1x2 0x6'}
    alert_rule_test:
      - {alertname: MusterJobStuck, eval_time: 4m, exp_alerts: []}
      - alertname: MusterJobStuck
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: muster, instance: a, kind: missing-rank}
            exp_annotations:
              summary: "A job on a is stuck (missing-rank). `muster status` names the workers."
  - interval: 1m
    input_series:
      - {series: 'muster_stale_workers{job="muster",instance="a"}', values: '8x9'}
      - {series: 'muster_stale_workers{job="muster",instance="b"}', values: '0x9'}
    alert_rule_test:
      - {alertname: MusterStaleWorkers, eval_time: 4m, exp_alerts: []}
      - alertname: MusterStaleWorkers
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: muster, instance: a}
            exp_annotations:
              summary: "Workers of an old run are still connected to a. `muster reap` ends them."
  - interval: 1m
    input_series:
      - {series: 'muster_findings{job="muster",instance="a",kind="store-bypassed"}', values: '1x20'}
    alert_rule_test:
      - {alertname: MusterBypassed, eval_time: 14m, exp_alerts: []}
      - alertname: MusterBypassed
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: info, job: muster, instance: a, kind: store-bypassed}
            exp_annotations:
              summary: "A launcher uses a, but its workers do not."
  - interval: 1m
    input_series:
      - {series: 'muster_findings{job="muster",instance="a",kind="port-shared"}', values: '1x10'}
    alert_rule_test:
      - {alertname: MusterPortShared, eval_time: 4m, exp_alerts: []}
      - alertname: MusterPortShared
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: muster, instance: a, kind: port-shared}
            exp_annotations:
              summary: "Two jobs share a port of a, or an earlier one is frozen. `muster status` names them."
  - interval: 1m
    input_series:
      - {series: 'muster_fences_total{job="muster",instance="a"}', values: '0x30 1x5 2x5 4x5'}
      - {series: 'muster_fences_total{job="muster",instance="b"}', values: '7x30 8x17'}
    alert_rule_test:
      - {alertname: MusterJobCrashLooping, eval_time: 38m, exp_alerts: []}
      - alertname: MusterJobCrashLooping
        eval_time: 45m
        exp_alerts:
          - exp_labels: {severity: warning, job: muster, instance: a}
            exp_annotations:
              summary: "A job on a keeps failing. `muster history` says why."
  - interval: 1m
    input_series:
      - {series: 'muster_worst_job_failures{job="muster",instance="a"}', values: '2x4 3x4'}
      - {series: 'muster_worst_job_failures{job="muster",instance="b"}', values: '2x4 4x4'}
      - {series: 'muster_job_recent_failures{job="muster",instance="b",job_name="llama"}', values: '2x4 4x4'}
      - {series: 'muster_job_recent_failures{job="muster",instance="b",job_name="bert"}', values: '1x9'}
    alert_rule_test:
      - {alertname: MusterJobCrashLooping, eval_time: 4m, exp_alerts: []}
      - alertname: MusterJobCrashLooping
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: muster, instance: a}
            exp_annotations:
              summary: "A job on a keeps failing. `muster history` says why."
          - exp_labels: {severity: warning, job: muster, instance: b, job_name: llama}
            exp_annotations:
              summary: "A job on b keeps failing. `muster history` says why."
  - interval: 1m
    input_series:
      - {series: 'muster_findings{job="muster",instance="a",kind="stuck-collective"}', values: '1x9'}
      - {series: 'muster_findings{job="muster",instance="b",kind="stuck-collective"}', values: '1x9'}
      - series: 'muster_job_findings{job="muster",instance="b",kind="stuck-collective",job_name="llama"}'
        values: '1x9'
      # A slow checkpoint.
      - {series: 'muster_findings{job="muster",instance="c",kind="stuck-collective"}', values: '1x3 0x6'}
    alert_rule_test:
      - {alertname: MusterStuckCollective, eval_time: 4m, exp_alerts: []}
      - alertname: MusterStuckCollective
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: muster, instance: a, kind: stuck-collective}
            exp_annotations:
              summary: "Ranks on a wait in a collective. `muster status` says for whom."
          - exp_labels: {severity: warning, job: muster, instance: b, kind: stuck-collective, job_name: llama}
            exp_annotations:
              summary: "Ranks on b wait in a collective. `muster status` says for whom."
  - interval: 1m
    input_series:
      - {series: 'muster_refusals_total{job="muster",instance="a",reason="value-size"}', values: '0x4 1x4'}
      - {series: 'muster_refusals_total{job="muster",instance="a",reason="not-pytorch"}', values: '0+5x9'}
    alert_rule_test:
      - {alertname: MusterRefusingClients, eval_time: 4m, exp_alerts: []}
      - alertname: MusterRefusingClients
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: muster, instance: a, reason: value-size}
            exp_annotations:
              summary: "a refused a client (value-size). Its log says who and why."
  - interval: 1m
    input_series:
      - {series: 'muster_used_bytes{job="muster",instance="a"}', values: '81x9'}
      - {series: 'muster_max_bytes{job="muster",instance="a"}', values: '100x9'}
      - {series: 'muster_used_bytes{job="muster",instance="b"}', values: '80x9'}
      - {series: 'muster_max_bytes{job="muster",instance="b"}', values: '100x9'}
      - {series: 'muster_fullest_store_bytes{job="muster",instance="b"}', values: '20x6 21x9'}
      - {series: 'muster_max_store_bytes{job="muster",instance="b"}', values: '25x16'}
    alert_rule_test:
      - {alertname: MusterNearlyFull, eval_time: 4m, exp_alerts: []}
      - alertname: MusterNearlyFull
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: muster, instance: a}
            exp_annotations:
              summary: "a has used over 80% of --max-bytes, or one of its stores of --max-store-bytes."
      - alertname: MusterNearlyFull
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, job: muster, instance: b}
            exp_annotations:
              summary: "b has used over 80% of --max-bytes, or one of its stores of --max-store-bytes."
  - interval: 1m
    input_series:
      - {series: 'process_files_open_files{job="muster",instance="a"}', values: '800x4 900x4'}
      - {series: 'process_files_max_files{job="muster",instance="a"}', values: '1024x9'}
    alert_rule_test:
      - {alertname: MusterLowOnDescriptors, eval_time: 4m, exp_alerts: []}
      - alertname: MusterLowOnDescriptors
        eval_time: 7m
        exp_alerts:
          - exp_labels: {severity: warning, job: muster, instance: a}
            exp_annotations:
              summary: "a has used over 80% of its file descriptors."
  - interval: 1m
    input_series:
      - {series: 'muster_event_loop_lag_seconds{job="muster",instance="a"}', values: '0.6x9'}
      - {series: 'muster_event_loop_lag_seconds{job="muster",instance="b"}', values: '3 3 0.001x7'}
    alert_rule_test:
      - {alertname: MusterSlow, eval_time: 4m, exp_alerts: []}
      - alertname: MusterSlow
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: muster, instance: a}
            exp_annotations:
              summary: "Requests to a are delayed by over 0.5 s. Check its CPU limit and heap."
  - interval: 1m
    input_series:
      - {series: 'muster_cluster_quorum{job="muster",instance="a"}', values: '1 0x9'}
      # An election.
      - {series: 'muster_cluster_quorum{job="muster",instance="b"}', values: '1 1 1 0 1x6'}
    alert_rule_test:
      - {alertname: MusterClusterNoQuorum, eval_time: 1m, exp_alerts: []}
      - alertname: MusterClusterNoQuorum
        eval_time: 3m
        exp_alerts:
          - exp_labels: {severity: critical, job: muster, instance: a}
            exp_annotations:
              summary: "a knows no leader with a majority. If no member does, no group can form."
  - interval: 1m
    input_series:
      - {series: 'muster_cluster_leader{job="muster",instance="a"}', values: '1x9'}
      - {series: 'muster_cluster_members{job="muster",instance="a"}', values: '3x9'}
      - {series: 'muster_cluster_members_up{job="muster",instance="a"}', values: '2x9'}
      # Its follower.
      - {series: 'muster_cluster_leader{job="muster",instance="b"}', values: '0x9'}
      - {series: 'muster_cluster_members{job="muster",instance="b"}', values: '3x9'}
      - {series: 'muster_cluster_members_up{job="muster",instance="b"}', values: '2x9'}
      # Another cluster, in which a member restarts.
      - {series: 'muster_cluster_leader{job="muster",instance="c"}', values: '1x9'}
      - {series: 'muster_cluster_members{job="muster",instance="c"}', values: '5x9'}
      - {series: 'muster_cluster_members_up{job="muster",instance="c"}', values: '4x2 5x6'}
    alert_rule_test:
      - {alertname: MusterClusterMemberDown, eval_time: 4m, exp_alerts: []}
      - alertname: MusterClusterMemberDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: muster, instance: a}
            exp_annotations:
              summary: "The leader a misses a member. `muster cluster` names it."
  - interval: 1m
    input_series:
      - {series: 'muster_cluster_lag_entries{job="muster",instance="a"}', values: '1001x9'}
      - {series: 'muster_cluster_lag_entries{job="muster",instance="b"}', values: '90000 40000 1000x7'}
    alert_rule_test:
      - {alertname: MusterClusterMemberLagging, eval_time: 4m, exp_alerts: []}
      - alertname: MusterClusterMemberLagging
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: muster, instance: a}
            exp_annotations:
              summary: "a is over 1,000 entries behind. Check its disk and CPU limit."
  - interval: 1m
    input_series:
      - {series: 'muster_cluster_leader_changes_total{job="muster",instance="a"}', values: '1x30 2+1x9'}
      # A rolling update of five members.
      - {series: 'muster_cluster_leader_changes_total{job="muster",instance="b"}', values: '9x30 10 11 1 2 3x5'}
    alert_rule_test:
      - {alertname: MusterClusterLeaderFlapping, eval_time: 35m, exp_alerts: []}
      - alertname: MusterClusterLeaderFlapping
        eval_time: 38m
        exp_alerts:
          - exp_labels: {severity: warning, job: muster, instance: a}
            exp_annotations:
              summary: "a keeps seeing new leaders. Check the members' network, disks and CPU limits."
  - interval: 1m
    input_series:
      - {series: 'muster_cluster_disk_free_bytes{job="muster",instance="a"}', values: '1073741823x9'}
      - {series: 'muster_cluster_disk_free_bytes{job="muster",instance="b"}', values: '1073741824x9'}
    alert_rule_test:
      - {alertname: MusterClusterLowOnDisk, eval_time: 4m, exp_alerts: []}
      - alertname: MusterClusterLowOnDisk
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, job: muster, instance: a}
            exp_annotations:
              summary: "a has under 1 GiB free for --data-dir."
  # A server without --data-dir raises no alert by lacking the cluster's series.
  - interval: 1m
    input_series:
      - {series: 'up{job="muster",instance="a"}', values: '1x40'}
      - {series: 'muster_ready{job="muster",instance="a"}', values: '1x40'}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 40m, exp_samples: []}
