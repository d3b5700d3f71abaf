groups:
  - name: gavial
    rules:
      # The limit is the bound of a bucket, in seconds. One late wakeup is enough.
      - alert: GavialThreadLate
        expr: >
          increase(gavial_wakeup_latency_seconds_count[5m])
          > ignoring(le) increase(gavial_wakeup_latency_seconds_bucket{le="0.01"}[5m]) + 0.5
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.thread }} on {{ $labels.board }} waited over 10 ms for a CPU"
          description: Leave a flight recorder with a wait trigger on the board, and ask gavial why.

      - alert: GavialTriggerFired
        expr: increase(gavial_triggers_fired_total[5m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.trigger }} fired on {{ $labels.board }}"
          description: Fetch the flight recorder's snapshot with gavial snapshot, and ask gavial why.

      - alert: GavialEventsMissing
        expr: increase(gavial_events_total{outcome!="delivered"}[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.event }} events of {{ $labels.board }} were {{ $labels.outcome }}"
          description: >
            The board's figures have holes. Raise mmap-pages for lost events, and buffer for
            dropped ones.

      - alert: GavialBoardDown
        expr: gavial_link_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No events are coming from {{ $labels.board }}"
          description: The exporter's log says why.

      # Without its exporter, a job of discovered targets may have no series at all.
      - alert: GavialExporterDown
        expr: absent(up{job="gavial"} == 1)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: Prometheus cannot scrape gavial exporter
