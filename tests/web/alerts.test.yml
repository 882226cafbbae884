rule_files: [../../deploy/monitoring/alerts.yml]
evaluation_interval: 15s

tests:
  - name: A busy, healthy cluster with one of its two coordinators away raises nothing
    interval: 1m
    input_series:
      - {series: 'up{job="proofyard", instance="a"}', values: 1x40}
      - {series: 'up{job="proofyard", instance="b"}', values: 0x40}
      - {series: 'proofyard_nodes{role="gpu"}', values: 1x40}
      - {series: 'proofyard_nodes_gone{role="gpu"}', values: 0x40}
      - {series: 'proofyard_jobs_at_risk{kind="window_post"}', values: 0x40}
      - {series: 'proofyard_jobs_ended_late_total{kind="window_post"}', values: 2x40}
      - {series: 'proofyard_jobs_unprovable{circuit="wpost-32g"}', values: 0x40}
      - {series: 'proofyard_device_set_aside{node="g", device="0"}', values: 0x40}
      - {series: 'proofyard_jobs{kind="window_post", state="queued"}', values: 5x40}
      - {series: 'proofyard_jobs{kind="porep", state="running"}', values: 5x40}
      - {series: 'proofyard_jobs{kind="winning_post", state="queued"}', values: 0x40}
      - {series: 'proofyard_jobs_ended_total{kind="window_post", state="done"}', values: 0+1x40}
      - {series: 'proofyard_jobs_ended_total{kind="porep", state="done"}', values: 0+4x40}
      - {series: 'proofyard_jobs_ended_total{kind="porep", state="failed"}', values: 3x40}
      - {series: 'proofyard_job_seconds_count{kind="winning_post"}', values: 0+1x40}
      - {series: 'proofyard_job_seconds_bucket{kind="winning_post", le="10"}', values: 0+1x40}
      - {series: 'proofyard_backlog_ratio{limit="jobs"}', values: 0.5x40}
      - {series: 'proofyard_bottleneck{stage="proving"}', values: 1x40}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 40m, exp_samples: []}

  - name: Each fault raises its alert
    interval: 1m
    input_series:
      - {series: 'up{job="proofyard"}', values: 0x40}
      - {series: 'proofyard_jobs{kind="winning_post", state="queued"}', values: 0x38 1x1}
      - {series: 'proofyard_jobs_refused_total{via="grpc"}', values: 0x35 1x4}
      - {series: 'proofyard_jobs_refused_total{via="http"}', values: 0x35 1x4}
      - {series: 'proofyard_nodes{role="gpu"}', values: 0x40}
      - {series: 'proofyard_nodes_gone{role="gpu"}', values: 1x40}
      - {series: 'proofyard_jobs_at_risk{kind="window_post"}', values: 0x38 1x1}
      - {series: 'proofyard_jobs_ended_late_total{kind="winning_post"}', values: 0x35 1x4}
      - {series: 'proofyard_jobs_late{kind="window_post"}', values: 0x38 1x1}
      - {series: 'proofyard_jobs_unprovable{circuit="wpost-32g"}', values: 5x40}
      - {series: 'proofyard_device_set_aside{node="g", device="0"}', values: 1x40}
      - {series: 'proofyard_jobs{kind="window_post", state="queued"}', values: 5x40}
      - {series: 'proofyard_jobs{kind="porep", state="running"}', values: 5x40}
      - {series: 'proofyard_jobs_ended_total{kind="window_post", state="done"}', values: 9x40}
      - {series: 'proofyard_jobs_ended_total{kind="porep", state="done"}', values: 9x40}
      - {series: 'proofyard_jobs_ended_total{kind="winning_post", state="failed"}', values: 0x35 1x4}
      - {series: 'proofyard_jobs_ended_total{kind="porep", state="failed"}', values: 0x35 1x4}
      - {series: 'proofyard_job_seconds_count{kind="winning_post"}', values: 0x35 2x4}
      - {series: 'proofyard_job_seconds_bucket{kind="winning_post", le="10"}', values: 0x35 1x4}
      - {series: 'proofyard_backlog_ratio{limit="jobs"}', values: 0.9x40}
      - {series: 'proofyard_bottleneck{stage="synthesis"}', values: 1x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - {labels: '{alertname="ProofyardDown"}', value: 1}
          - {labels: '{alertname="ProofyardPostAtRisk"}', value: 1}
          - {labels: '{alertname="ProofyardPostMissed"}', value: 2}
          - {labels: '{alertname="ProofyardCircuitUnprovable"}', value: 1}
          - {labels: '{alertname="ProofyardNodeLost"}', value: 1}
          - {labels: '{alertname="ProofyardRoleMissing"}', value: 1}
          - {labels: '{alertname="ProofyardDeviceSetAside"}', value: 1}
          - {labels: '{alertname="ProofyardPostFailed"}', value: 1}
          - {labels: '{alertname="ProofyardSealingFailed"}', value: 1}
          - {labels: '{alertname="ProofyardWindowPostStalled"}', value: 1}
          - {labels: '{alertname="ProofyardWinningPostStuck"}', value: 1}
          - {labels: '{alertname="ProofyardCurioJobRefused"}', value: 1}
          - {labels: '{alertname="ProofyardHttpJobRefused"}', value: 1}
          - {labels: '{alertname="ProofyardSealingStalled"}', value: 1}
          - {labels: '{alertname="ProofyardWinningPostSlow"}', value: 1}
          - {labels: '{alertname="ProofyardBacklogNearlyFull"}', value: 1}
          - {labels: '{alertname="ProofyardGpusStarved"}', value: 1}
