# Skillwave's alerts, as a plain Prometheus rules file. The chart makes its PrometheusRule and ConfigMap from it.
# A rule whose threshold can be overridden ends in `> NUMBER`. `max by` drops the pod, which changes with the leader.
groups:
  - name: skillwave
    rules:
      - alert: SkillwaveWaveStalled
        expr: max by (namespace, workflow, wave) (skillwave_wave_steps{health="Stalled"}) > 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: Wave {{ $labels.wave }} of {{ $labels.namespace }}/{{ $labels.workflow }} has stalled
          description: 'Steps without progress: {{ $value }}. See why: skillwave get {{ $labels.workflow }} -n {{ $labels.namespace }}'
          runbook_url: docs/runbook.md#skillwavewavestalled

      - alert: SkillwaveRunBlocked
        expr: max by (namespace, workflow, reason) (skillwave_run_blocked_seconds{reason!~"Awaiting.*"}) > 900
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.workflow }} is blocked by {{ $labels.reason }}'
          description: 'It has waited for {{ $value | humanizeDuration }}. See why: kubectl describe swf {{ $labels.workflow }} -n {{ $labels.namespace }}'
          runbook_url: docs/runbook.md#skillwaverunblocked

      - alert: SkillwaveRunAwaitsPerson
        expr: max by (namespace, workflow, reason) (skillwave_run_blocked_seconds{reason=~"Awaiting.*"}) > 14400
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.workflow }} waits for a person'
          description: 'It has waited for {{ $value | humanizeDuration }}. See the question: skillwave get {{ $labels.workflow }} -n {{ $labels.namespace }}'
          runbook_url: docs/runbook.md#skillwaverunawaitsperson

      # A series that is less than an hour old counts in full: `increase` would miss the runs before its first scrape.
      - alert: SkillwaveHighFailureRate
        expr: |-
          (
            sum by (namespace, template) (
              (skillwave_runs_finished_total{phase="Failed"}
                unless last_over_time(skillwave_runs_finished_total[1d] offset 1h))
              or increase(skillwave_runs_finished_total{phase="Failed"}[1h])
            ) >= 3
          )
          /
          sum by (namespace, template) (
            (skillwave_runs_finished_total{phase!="Cancelled"}
              unless last_over_time(skillwave_runs_finished_total[1d] offset 1h))
            or increase(skillwave_runs_finished_total{phase!="Cancelled"}[1h])
          ) > 0.25
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Runs {{ with $labels.template }}of {{ . }} {{ end }}in {{ $labels.namespace }} are failing
          description: "{{ $value | humanizePercentage }} of the last hour's runs failed. See which: skillwave list -n {{ $labels.namespace }}"
          runbook_url: docs/runbook.md#skillwavehighfailurerate

      # The count is compared with its minimum over the last hour or, after a longer outage, with its last value.
      - alert: SkillwaveScheduleMissed
        expr: |-
          max by (namespace, template) (skillwave_schedule_missed)
          -
          min by (namespace, template) (
            min_over_time(skillwave_schedule_missed[1h])
            or max by (namespace, template) (last_over_time(skillwave_schedule_missed[1d] offset 1h))
          ) > 0
        labels: { severity: warning }
        annotations:
          summary: The schedule of {{ $labels.namespace }}/{{ $labels.template }} missed a time
          description: 'Times without a run: {{ $value }}. See why: kubectl describe swft {{ $labels.template }} -n {{ $labels.namespace }}'
          runbook_url: docs/runbook.md#skillwaveschedulemissed

      - alert: SkillwaveScheduleStuck
        expr: max by (namespace, template) (skillwave_schedule_late_seconds) > 180
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: The schedule of {{ $labels.namespace }}/{{ $labels.template }} starts no run
          description: 'Its template is invalid, or its run is refused. See why: kubectl describe swft {{ $labels.template }} -n {{ $labels.namespace }}'
          runbook_url: docs/runbook.md#skillwaveschedulestuck

      - alert: SkillwaveBudgetNearlySpent
        expr: max by (namespace, workflow, unit) (skillwave_run_budget_spent_ratio) > 0.8
        labels: { severity: warning }
        annotations:
          summary: '{{ $labels.namespace }}/{{ $labels.workflow }} has nearly spent its budget'
          description: '{{ $value | humanizePercentage }} of its {{ $labels.unit }} is spent. See on what: skillwave get {{ $labels.workflow }} -n {{ $labels.namespace }}'
          runbook_url: docs/runbook.md#skillwavebudgetnearlyspent

      - alert: SkillwaveStoreNearlyFull
        expr: max by (namespace, job) (skillwave_store_bytes / skillwave_store_budget_bytes) > 0.8
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Skillwave's store is nearly full
          description: '{{ $value | humanizePercentage }} of storage.installBudget is used. At 100% no step starts in any namespace.'
          runbook_url: docs/runbook.md#skillwavestorenearlyfull

      - alert: SkillwaveNamespaceStoreNearlyFull
        expr: max by (namespace, job) (skillwave_namespace_store_bytes / skillwave_namespace_store_budget_bytes) > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A namespace's share of Skillwave's store is nearly full
          description: '{{ $labels.namespace }} has used {{ $value | humanizePercentage }} of its share. At 100% no step starts in it.'
          runbook_url: docs/runbook.md#skillwavenamespacestorenearlyfull

      - alert: SkillwaveNoLeader
        expr: absent(skillwave_leader == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Skillwave's controller has no leader
          description: No run is progressing, or Prometheus can't scrape the leader. The other Skillwave alerts can't fire meanwhile.
          runbook_url: docs/runbook.md#skillwavenoleader
