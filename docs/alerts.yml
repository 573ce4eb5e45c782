# Example rules for Prometheus. Every web process reports the same figures for the desk, hence `max`.
groups:
  - name: rebooking-desk
    rules:
      - alert: DeskUnreachable
        expr: absent(desk_database_up == 1)
        for: 1m
        labels: {severity: page}
        annotations: {summary: No web process can be scraped and reach the database.}
      - alert: DeskProcessStalled
        expr: max by (name) (desk_process_stalled) == 1
        for: 1m
        labels: {severity: page}
        annotations: {summary: "The {{ $labels.name }} process has fallen silent."}
      - alert: DeskWorkStalled
        expr: max by (kind) (desk_work_stalled) == 1
        for: 1m
        labels: {severity: page}
        annotations: {summary: "{{ $labels.kind }} is late and not moving. See /health/."}
      - alert: DeskWorkBehind
        expr: max by (kind) (desk_work_oldest_seconds) > 120
        for: 5m
        labels: {severity: warn}
        annotations: {summary: "{{ $labels.kind }} waits over two minutes. Add workers."}
      - alert: DeskDraftsSlow
        expr: histogram_quantile(0.95, max by (le) (rate(desk_message_to_draft_seconds_bucket[5m]))) > 30
        for: 10m
        labels: {severity: warn}
        annotations: {summary: One message in twenty waits over 30 seconds for its draft.}
      - alert: DeskBreakerOpen
        expr: max by (name) (desk_breaker_open) == 1
        for: 5m
        labels: {severity: warn}
        annotations: {summary: "The assistant has stopped using {{ $labels.name }}."}
      - alert: DeskAlarm
        expr: max by (name) (desk_alarm) == 1
        labels: {severity: warn}
        annotations: {summary: "The desk has sounded an alarm: {{ $labels.name }}."}
      - alert: DeskServerErrors
        expr: sum(rate(desk_http_request_seconds_count{status="5xx", route!="/health.json"}[5m])) / sum(rate(desk_http_request_seconds_count[5m])) > 0.01
        for: 5m
        labels: {severity: page}
        annotations: {summary: Over 1% of requests fail.}
