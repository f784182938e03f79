# Example alerts on the portal's /metrics, scraped as the job "gpufolio".
groups:
  - name: gpufolio
    rules:
      - alert: GpufolioDown
        expr: up{job="gpufolio"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The portal does not answer. Clusters go on scheduling, with no changes from budgets.
      - alert: GpufolioClusterNotRead
        expr: gpufolio_reading_age_seconds > 600
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }} has not been read for {{ $value | humanizeDuration }}."
      - alert: GpufolioCycleStopsShort
        expr: gpufolio_cycle_problem == 1 or gpufolio_failed_changes > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The control loop cannot do all its work on {{ $labels.cluster }}. Its page says why."
      - alert: GpufolioTelemetryStale
        expr: gpufolio_telemetry_problem == 1 or gpufolio_telemetry_age_seconds > 3600
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Idleness and health on {{ $labels.cluster }} are unknown."
      - alert: GpufolioCardsDegraded
        expr: gpufolio_cards{state="degraded"} > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} {{ $labels.model }} cards on {{ $labels.cluster }} are degraded."
      - alert: GpufolioFragmentation
        expr: gpufolio_waiting_jobs{reason=~"fragmentation|topology"} > 0
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} jobs on {{ $labels.cluster }} would fit but for {{ $labels.reason }}."
      - alert: GpufolioIdleCards
        expr: gpufolio_idle_cards / on (cluster) sum by (cluster) (gpufolio_cards{state="healthy"}) > 0.2
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the cards of {{ $labels.cluster }} are held and idle."
      - alert: GpufolioRecordsDisagree
        expr: gpufolio_disputed_cards > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The records of {{ $labels.cluster }} disagree on {{ $value }} cards. See Operations, Mismatches."
      - alert: GpufolioBudgetNearlySpent
        expr: gpufolio_used_gpu_hours / (gpufolio_budget_gpu_hours > 0) > 0.9
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.path }} has used {{ $value | humanizePercentage }} of its budget."
