# Example rules for Prometheus, for one cluster. Set the thresholds to suit the site.
groups:
  - name: purser
    rules:
      - alert: PurserHasNoLeader
        expr: absent(purser_raft_leading == 1)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No head leads, or none can be scraped. Running jobs go on, and nothing starts."}
      - alert: PurserHeadIsDown
        expr: min by (head) (purser_head_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.head }} does not answer. See purser heads."}
      - alert: PurserHeadIsInTrouble
        expr: purser_head_trouble == 1
        for: 5m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has a full disk, or its history is behind. Run purser doctor there."}
      - alert: PurserLeaderKeepsChanging
        expr: max(delta(purser_raft_term[1h])) > 5
        labels: {severity: warning}
        annotations: {summary: "The heads keep holding elections. Check their network and disks."}
      - alert: PurserAuditHasFindings
        expr: purser_audit_findings > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "purser audit has {{ $value }} findings."}
      - alert: PurserHooksDoNotLoad
        expr: purser_hook_load_failed == 1
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "The last good hooks are in force on {{ $labels.instance }}. Run purser hook check there."}
      - alert: PurserHookFails
        expr: increase(purser_hook_errors_total[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "A hook for {{ $labels.event }} fails. See purser hook list."}
      - alert: PurserCoresAreAway
        expr: sum(purser_cores{state="usable"}) / sum(purser_cores{state="capacity"}) < 0.9
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Over a tenth of the cores are down or offline. See pbsnodes -l -n."}
      - alert: PurserIdlesWithJobsQueued
        expr: sum(purser_cores{state="assigned"}) == 0 and sum(purser_jobs{state="queued"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations: {summary: "Jobs are queued, and none runs. Ask purser why."}
      - alert: PurserJobWaitsLong
        expr: purser_longest_wait_seconds > 7 * 86400
        labels: {severity: info}
        annotations: {summary: "A job in {{ $labels.queue }} has waited for over a week."}
      - alert: PurserSchedulerIsSlow
        expr: histogram_quantile(0.9, rate(purser_scheduler_pass_seconds_bucket[15m])) > 1
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "One scheduling pass in ten takes over a second."}
