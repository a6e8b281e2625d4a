# Example alert rules for Prometheus, for one Purser cluster. Adjust the thresholds to suit your site.
groups:
  - name: purser
    rules:
      - alert: PurserHasNoLeader
        expr: absent(purser_raft_leading == 1)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "There is no leader, or no head can be scraped. Without a leader, running jobs continue but no job starts. Run purser doctor on each head."}
      - alert: PurserHeadIsDown
        expr: min by (head) (purser_head_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.head }} does not answer. Run purser heads."}
      - alert: PurserHeadIsInTrouble
        expr: purser_head_trouble == 1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has a full disk, or its job history is behind. Run purser doctor there."}
      - alert: PurserLeaderKeepsChanging
        expr: max(delta(purser_raft_term[1h])) > 5
        labels: {severity: warning}
        annotations: {summary: "The heads have held more than 5 elections in an hour. Check their network and disks."}
      - alert: PurserAuditHasFindings
        expr: purser_audit_findings > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "The audit has found {{ $value }} problems. Run purser audit to list them."}
      - alert: PurserHooksDoNotLoad
        expr: purser_hook_load_failed == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The hook files on {{ $labels.instance }} do not load, so the previous hooks are still in use. Run purser hook check there."}
      - alert: PurserHookFails
        expr: increase(purser_hook_errors_total[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "A hook for {{ $labels.event }} is failing. Run purser hook list to see the error."}
      - alert: PurserCoresAreAway
        expr: sum(purser_cores{state="usable"}) / sum(purser_cores{state="capacity"}) < 0.9
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "More than 10% of the cores are down or offline. Run pbsnodes -l -n to see why."}
      - alert: PurserIdlesWithJobsQueued
        expr: sum(purser_cores{state="assigned"}) == 0 and sum(purser_jobs{state="queued"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Jobs are queued, but none is running. Run purser why on a queued job."}
      - alert: PurserJobWaitsLong
        expr: purser_longest_wait_seconds > 7 * 86400
        labels: {severity: info}
        annotations: {summary: "A job in queue {{ $labels.queue }} has waited for over a week. Run purser why on it."}
      - alert: PurserSchedulerIsSlow
        expr: histogram_quantile(0.9, rate(purser_scheduler_pass_seconds_bucket[15m])) > 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "More than 10% of scheduling passes take over a second."}
