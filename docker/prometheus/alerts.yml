# Alert rules for Muster. They expect the scrape job to be named muster.
# Test them with: promtool test rules docker/prometheus/alerts.test.yml
groups:
  - name: muster
    rules:
      - alert: MusterDown
        expr: up{job="muster"} == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer. If it has died and is not in a cluster, every job on it needs a restart."
      - alert: MusterJobStuck
        # With --job-labels, this and the next four have a job_name to be routed by.
        expr: >-
          muster_job_blocking_findings{kind!="stuck-collective"} > 0
          or on (instance, kind)
          muster_blocking_findings{kind!="stuck-collective"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A job on {{ $labels.instance }} is stuck ({{ $labels.kind }}). `muster status` names the workers."
      - alert: MusterStuckCollective
        expr: >-
          muster_job_findings{kind="stuck-collective"} > 0
          or on (instance) muster_findings{kind="stuck-collective"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Ranks on {{ $labels.instance }} wait in a collective. `muster status` says for whom."
      - alert: MusterSlowRank
        expr: >-
          muster_job_findings{kind="slow-rank"} > 0
          or on (instance) muster_findings{kind="slow-rank"} > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "One rank slows a job on {{ $labels.instance }}. `muster status` names it and its host."
      - alert: MusterJobFailed
        # It lasts for 30 minutes.
        expr: muster_job_recent_failures > 0 or on (instance) muster_worst_job_failures > 0
        labels: {severity: warning}
        annotations:
          summary: "A job on {{ $labels.instance }} has failed. `muster history` has the cause."
      - alert: MusterJobCrashLooping
        # A job that re-initialises on purpose also closes runs, but has no failure, restart or fence.
        expr: >-
          muster_job_recent_failures >= 3
          or on (instance) muster_worst_job_failures >= 3
          or on (instance) increase(muster_fences_total[30m]) >= 3
        labels: {severity: warning}
        annotations:
          summary: "A job on {{ $labels.instance }} keeps failing. `muster history` says why."
      - alert: MusterStaleWorkers
        expr: muster_stale_workers > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Workers of an old run are still connected to {{ $labels.instance }}. `muster reap` ends them."
      - alert: MusterPortShared
        expr: muster_findings{kind="port-shared"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Two jobs share a port of {{ $labels.instance }}, or an earlier one is frozen. `muster status` names them."
      - alert: MusterBypassed
        expr: muster_findings{kind="store-bypassed"} > 0
        for: 15m
        labels: {severity: info}
        annotations:
          summary: "A launcher uses {{ $labels.instance }}, but its workers do not."
      - alert: MusterRefusingClients
        # Scanners cause the reasons that are left out, and no job suffers from them.
        expr: increase(muster_refusals_total{reason!~"not-pytorch|unauthorized"}[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused a client ({{ $labels.reason }}). Its log says who and why."
      - alert: MusterNearlyFull
        expr: muster_used_bytes / muster_max_bytes > 0.8 or muster_fullest_store_bytes / muster_max_store_bytes > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has used over 80% of --max-bytes, or one of its stores of --max-store-bytes."
      - alert: MusterLowOnDescriptors
        expr: process_files_open_files{job="muster"} / process_files_max_files > 0.8
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has used over 80% of its file descriptors."
      - alert: MusterSlow
        expr: muster_event_loop_lag_seconds > 0.5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Requests to {{ $labels.instance }} are delayed by over 0.5 s. Check its CPU limit and heap."
      # Only a server with --data-dir has the series below.
      - alert: MusterClusterNoQuorum
        expr: muster_cluster_quorum == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} knows no leader with a majority. If no member does, no group can form."
      - alert: MusterClusterMemberDown
        # The leader alone reports it. The wait lets a member restart.
        expr: muster_cluster_members_up < muster_cluster_members and muster_cluster_leader == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The leader {{ $labels.instance }} misses a member. `muster cluster` names it."
      - alert: MusterClusterMemberLagging
        expr: muster_cluster_lag_entries > 1000
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is over 1,000 entries behind. Check its disk and CPU limit."
      - alert: MusterClusterLeaderFlapping
        # A rolling update of five members may change the leader five times.
        expr: increase(muster_cluster_leader_changes_total[30m]) > 6
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} keeps seeing new leaders. Check the members' network, disks and CPU limits."
      - alert: MusterClusterLowOnDisk
        expr: muster_cluster_disk_free_bytes < 2 ^ 30
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} has under 1 GiB free for --data-dir."
