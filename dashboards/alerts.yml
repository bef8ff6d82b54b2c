groups:
  - name: handback
    rules:
      - alert: HandbackWaitingTooLong
        # With the default timeout of five minutes, this leaves two in which to act.
        expr: handback_oldest_unattended_handoff_seconds > 180
        labels:
          severity: warning
        annotations:
          summary: "An agent on {{ or $labels.pod $labels.instance }} has waited over 3 minutes for a person."
          action: Open handback's dashboard and answer the handoff before it times out.

      - alert: HandbackTimeoutsRising
        expr: |
          sum by (namespace) (increase(handback_handoffs_total{outcome="timeout"}[30m])) >= 3
          and
          sum by (namespace) (increase(handback_handoffs_total{outcome="timeout"}[30m]))
          / sum by (namespace) (increase(handback_handoffs_total[30m])) > 0.25
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: Over a quarter of the last 30 minutes' handoffs timed out.
          action: Read humanSeen in the wide events. If false, check the channels and --public-url; if true, raise timeoutMs.

      - alert: HandbackChannelFailing
        # A fleet's channels are its hub's.
        expr: |
          sum by (namespace, channel) (increase({__name__=~"handback_(hub_)?channel_deliveries_total", result="failed"}[15m]))
          / sum by (namespace, channel) (increase({__name__=~"handback_(hub_)?channel_deliveries_total"}[15m])) >= 0.5
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: "Half or more of the messages to {{ $labels.channel }} fail, so people may not hear of handoffs."
          action: Read the channel's error in handback's log, then check its address, its token and outbound access.

      - alert: HandbackBrowserUnreachable
        # A browser that starts a little after its sidecar does not count.
        expr: increase(handback_upstream_failures_total{cause="unreachable"}[3m]) > 0
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: "{{ or $labels.pod $labels.instance }} has failed to reach its browser for 5 minutes."
          action: Check that the browser is running, and that --upstream names its address.

      - alert: HandbackEventsDropped
        expr: increase(handback_telemetry_dropped_total{kind="event"}[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: "{{ or $labels.pod $labels.instance }} is dropping wide events, so the audit record has gaps."
          action: Check whatever reads the sidecar's standard output.

      - alert: HandbackPolicyFileBad
        expr: max by (namespace) ({__name__=~"handback_(hub_)?policy_file_bad"}) == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The policy file has a bad edit, so older rules are in force and a restart would fail.
          action: Run handback policy check on the file, and mend what it names.
