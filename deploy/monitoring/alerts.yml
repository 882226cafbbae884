# Coordinators all report the same counts, hence max and not sum. Only their histograms and refusals add up.

groups:
  - name: proofyard
    interval: 15s
    rules:
      - alert: ProofyardDown
        expr: absent(up{job="proofyard"} == 1)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No coordinator answers
          description: Either none runs, or Redis is away. See /readyz.

      - alert: ProofyardRoleMissing
        expr: max by (role) (proofyard_nodes) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No {{ $labels.role }} node takes work
          description: Start one, or resume one that is drained.

      - alert: ProofyardPostAtRisk
        expr: max by (kind) (proofyard_jobs_at_risk{kind=~"window_post|winning_post"}) > 0
        labels: {severity: critical}
        annotations:
          summary: A {{ $labels.kind }} job will not be on time
          description: The dashboard's overview says whose it is, why, and what to do.

      - alert: ProofyardPostMissed
        expr: >-
          max by (kind) (increase(proofyard_jobs_ended_late_total{kind=~"window_post|winning_post"}[30m])) > 0
          or max by (kind) (proofyard_jobs_late{kind=~"window_post|winning_post"}) > 0
        labels: {severity: critical}
        annotations:
          summary: A {{ $labels.kind }} job was not done in time
          description: The dashboard's overview has its miner, and its own page says where the time went.

      - alert: ProofyardCircuitUnprovable
        expr: max by (circuit) (proofyard_jobs_unprovable) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No node can prove {{ $labels.circuit }}, and its jobs wait
          description: Each job says what it waits for.

      - alert: ProofyardNodeLost
        expr: max by (role) (proofyard_nodes_gone) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.role }} node was lost, and has not come back
          description: The dashboard's overview names it. Restart it, or have it forgotten there.

      - alert: ProofyardDeviceSetAside
        expr: max by (node, device) (proofyard_device_set_aside) == 1
        labels: {severity: warning}
        annotations:
          summary: Device {{ $labels.device }} of {{ $labels.node }} is set aside
          description: The list of nodes gives the reason. Look for Xid errors in the host's kernel log, then restart the node.

      - alert: ProofyardCurioJobRefused
        expr: sum(increase(proofyard_jobs_refused_total{via="grpc"}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: A job from Curio was refused
          description: It may have been a PoSt. The cause is on the dashboard's overview, and in the coordinator's log.

      - alert: ProofyardHttpJobRefused
        expr: sum(increase(proofyard_jobs_refused_total{via="http"}[10m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A job that came over HTTP was refused
          description: The cause is on the dashboard's overview, and in the coordinator's log.

      - alert: ProofyardPostFailed
        expr: max by (kind) (increase(proofyard_jobs_ended_total{kind=~"window_post|winning_post", state="failed"}[10m])) > 0
        labels: {severity: critical}
        annotations:
          summary: A {{ $labels.kind }} job failed
          description: Its error is on the dashboard. Mend the cause, and retry it before its deadline.

      - alert: ProofyardSealingFailed
        expr: max by (kind) (increase(proofyard_jobs_ended_total{kind=~"porep|snap_deals", state="failed"}[30m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A {{ $labels.kind }} job failed
          description: Its error is on the dashboard. Mend the cause, and retry it.

      - alert: ProofyardWinningPostStuck
        expr: sum(proofyard_jobs{kind="winning_post", state=~"queued|running"}) > 0
        for: 30s
        labels: {severity: critical}
        annotations:
          summary: A WinningPoSt has waited for a whole epoch
          description: The dashboard says what it waits for.

      - alert: ProofyardWindowPostStalled
        expr: >-
          sum by (kind) (max by (kind, state) (proofyard_jobs{kind="window_post", state=~"queued|running"})) > 0
          unless max by (kind) (increase(proofyard_jobs_ended_total{state="done"}[2m])) > 0
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.kind }} jobs wait, and none has finished lately"
          description: The dashboard says what each waits for.

      - alert: ProofyardSealingStalled
        expr: >-
          sum by (kind) (max by (kind, state) (proofyard_jobs{kind=~"porep|snap_deals|circom", state=~"queued|running"})) > 0
          unless max by (kind) (increase(proofyard_jobs_ended_total{state="done"}[10m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.kind }} jobs wait, and none has finished lately"
          description: The dashboard says what each waits for.

      - alert: ProofyardWinningPostSlow
        expr: >-
          sum(increase(proofyard_job_seconds_count{kind="winning_post"}[30m]))
          > sum(increase(proofyard_job_seconds_bucket{kind="winning_post", le=~"10(.0)?"}[30m]))
        labels: {severity: warning}
        annotations:
          summary: A WinningPoSt took over 10 s
          description: Its block may have been lost. The job's timeline shows where the time went.

      - alert: ProofyardBacklogNearlyFull
        expr: max by (limit) (proofyard_backlog_ratio) > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The backlog is at {{ $value | humanizePercentage }} of its limit on {{ $labels.limit }}
          description: At the limit new jobs are refused. Add what the bottleneck asks for, or raise the limit.

      - alert: ProofyardGpusStarved
        expr: max by (stage) (avg_over_time(proofyard_bottleneck{stage=~"synthesis|transfer"}[15m])) > 0.5
        for: 15m
        labels: {severity: info}
        annotations:
          summary: The GPUs wait for {{ $labels.stage }}
          description: The dashboard's pipeline says what to add.
