# Prometheus alert rules for napctl, run from cron or as a daemon. Name this file under rule_files.
groups:
  - name: napctl
    rules:
      - alert: NapctlIsSilent
        expr: absent(napctl_paused)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Prometheus has no metrics from napctl.
          description: Check that the daemon is scraped, or that node_exporter reads the file that --metrics-file names.

      - alert: NapctlHasStalled
        expr: time() - (napctl_last_run_timestamp_seconds or napctl_last_observation_timestamp_seconds > 0) > 3600
        labels: {severity: critical}
        annotations:
          summary: napctl on {{ $labels.instance }} has not read the site for an hour.
          description: Nothing is being switched. Check cron or the daemon, and look for a run that holds the lock.

      - alert: NapctlIsFailing
        expr: napctl_failing == 1 or napctl_last_run_exit_code == 1
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: The runs of napctl on {{ $labels.instance }} end with an error.
          description: Its log or the mail from cron has the cause.

      - alert: NapctlDemandIsUnmet
        expr: napctl_problems{kind="unmet"} > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: napctl on {{ $labels.instance }} cannot bring up all that is asked for.
          description: Run `napctl status` for the demand and the reason.

      - alert: NapctlHasAProblem
        expr: napctl_problems{kind!~"unmet|run|pending_change|lease_ending"} > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: napctl on {{ $labels.instance }} has a problem of the kind {{ $labels.kind }}.
          description: Run `napctl status` for its cause.

      - alert: NapctlCannotReadNodes
        expr: napctl_nodes{power="unknown"} > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: napctl on {{ $labels.instance }} cannot read {{ $value }} nodes, and leaves them alone.
          description: Run `napctl status` for their names, and `napctl probe` on one of them.

      - alert: NapctlIsNotInForce
        expr: napctl_paused == 1 or napctl_pending_change == 1
        for: 3d
        labels: {severity: info}
        annotations:
          summary: napctl on {{ $labels.instance }} has been paused, or has had a change pending, for three days.
          description: Run `napctl unpause` or `napctl apply` if that was forgotten.

      # 32 °C is the top of the range that ASHRAE allows for class A1 equipment.
      - alert: NapctlInletIsHot
        expr: napctl_node_inlet_celsius > 32
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The inlet of {{ $labels.node }} is at {{ $value }} °C.
          description: Check the cooling of its rack.
