rule_files: [../../docs/admin/alerts.yml]
tests:
  - name: a sound cluster
    interval: 1m
    input_series:
      - {series: 'purser_raft_leading{job="purser",instance="a"}', values: 1x40}
      - {series: 'purser_raft_leading{job="purser",instance="b"}', values: 0x40}
      - {series: 'purser_audit_findings{job="purser"}', values: 0x40}
      - {series: 'purser_cores{job="purser",state="capacity"}', values: 100x40}
      - {series: 'purser_cores{job="purser",state="usable"}', values: 95x40}
      - {series: 'purser_cores{job="purser",state="assigned"}', values: 10x40}
      - {series: 'purser_jobs{job="purser",queue="batch",state="queued"}', values: 3x40}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 40m, exp_samples: []}
  - name: one in trouble
    interval: 1m
    input_series:
      - {series: 'purser_raft_leading{job="purser",instance="a"}', values: 0x40}
      - {series: 'purser_head_up{job="purser",head="b"}', values: 0x40}
      - {series: 'purser_audit_findings{job="purser"}', values: 2x40}
      - {series: 'purser_hook_errors_total{job="purser",event="admit"}', values: 0+1x40}
      - {series: 'purser_cores{job="purser",state="capacity"}', values: 100x40}
      - {series: 'purser_cores{job="purser",state="usable"}', values: 50x40}
      - {series: 'purser_cores{job="purser",state="assigned"}', values: 0x40}
      - {series: 'purser_jobs{job="purser",queue="batch",state="queued"}', values: 3x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="PurserHasNoLeader"}', value: 1}
          - {labels: '{alertname="PurserHeadIsDown"}', value: 1}
          - {labels: '{alertname="PurserAuditHasFindings"}', value: 1}
          - {labels: '{alertname="PurserHookFails"}', value: 1}
          - {labels: '{alertname="PurserCoresAreAway"}', value: 1}
          - {labels: '{alertname="PurserIdlesWithJobsQueued"}', value: 1}
