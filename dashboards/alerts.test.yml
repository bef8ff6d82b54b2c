# promtool test rules dashboards/alerts.test.yml
# Each case has one series that must fire and one near miss that must not. Samples are a minute apart.
rule_files: [alerts.yml]

tests:
  - name: a wait of over three minutes fires until a person arrives
    interval: 1m
    input_series:
      - { series: 'handback_oldest_unattended_handoff_seconds{pod="late"}', values: 0+60x4 0 }
      - { series: 'handback_oldest_unattended_handoff_seconds{pod="prompt"}', values: 0+60x3 0 0 }
    alert_rule_test:
      - alertname: HandbackWaitingTooLong
        eval_time: 4m
        exp_alerts:
          - exp_labels: { severity: warning, pod: late }
            exp_annotations:
              summary: An agent on late has waited over 3 minutes for a person.
              action: Open handback's dashboard and answer the handoff before it times out.
      - { alertname: HandbackWaitingTooLong, eval_time: 5m }

  - name: timeouts fire when they are both many and a large share
    interval: 1m
    input_series:
      - { series: 'handback_handoffs_total{namespace="bad", outcome="timeout"}', values: 0+1x30 }
      - { series: 'handback_handoffs_total{namespace="bad", outcome="resolved"}', values: 0+2x30 }
      - { series: 'handback_handoffs_total{namespace="busy", outcome="timeout"}', values: 0+1x30 }
      - { series: 'handback_handoffs_total{namespace="busy", outcome="resolved"}', values: 0+9x30 }
      - { series: 'handback_handoffs_total{namespace="quiet", outcome="timeout"}', values: 0x10 1x20 }
    alert_rule_test:
      - alertname: HandbackTimeoutsRising
        eval_time: 30m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: bad }
            exp_annotations:
              summary: Over a quarter of the last 30 minutes' handoffs timed out.
              action: Read humanSeen in the wide events. If false, check the channels and --public-url; if true, raise timeoutMs.

  - name: a channel fires when its messages fail, not when it is flaky or unused
    interval: 1m
    input_series:
      - { series: 'handback_channel_deliveries_total{channel="slack", result="failed"}', values: 0x5 1x5 }
      - { series: 'handback_channel_deliveries_total{channel="slack", result="ok"}', values: 7x10 }
      - { series: 'handback_channel_deliveries_total{channel="ntfy", result="failed"}', values: 0x5 1x5 }
      - { series: 'handback_channel_deliveries_total{channel="ntfy", result="ok"}', values: 0+1x10 }
      - { series: 'handback_channel_deliveries_total{channel="discord", result="failed"}', values: 0x10 }
      - { series: 'handback_channel_deliveries_total{channel="telegram", result="failed"}', values: 0x10 }
      - { series: 'handback_hub_channel_deliveries_total{pod="hub", channel="telegram", result="failed"}', values: 0x5 1x5 }
    alert_rule_test:
      - alertname: HandbackChannelFailing
        eval_time: 10m
        exp_alerts:
          - exp_labels: { severity: warning, channel: slack }
            exp_annotations:
              summary: Half or more of the messages to slack fail, so people may not hear of handoffs.
              action: Read the channel's error in handback's log, then check its address, its token and outbound access.
          - exp_labels: { severity: warning, channel: telegram }
            exp_annotations:
              summary: Half or more of the messages to telegram fail, so people may not hear of handoffs.
              action: Read the channel's error in handback's log, then check its address, its token and outbound access.

  - name: a browser fires when it stays unreachable, not when it starts late
    interval: 1m
    input_series:
      - { series: 'handback_upstream_failures_total{instance="down:9225", cause="unreachable"}', values: 0+2x10 }
      - { series: 'handback_upstream_failures_total{instance="late:9225", cause="unreachable"}', values: 0 9x9 }
    alert_rule_test:
      - alertname: HandbackBrowserUnreachable
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: critical, instance: "down:9225", cause: unreachable }
            exp_annotations:
              summary: down:9225 has failed to reach its browser for 5 minutes.
              action: Check that the browser is running, and that --upstream names its address.

  - name: a dropped event fires, and a dropped span does not
    interval: 1m
    input_series:
      - { series: 'handback_telemetry_dropped_total{pod="a", kind="event"}', values: 0 0 1 }
      - { series: 'handback_telemetry_dropped_total{pod="a", kind="span"}', values: 0 0 1 }
    alert_rule_test:
      - alertname: HandbackEventsDropped
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: warning, pod: a, kind: event }
            exp_annotations:
              summary: a is dropping wide events, so the audit record has gaps.
              action: Check whatever reads the sidecar's standard output.

  - name: a bad policy file fires unless it is soon mended
    interval: 1m
    input_series:
      - { series: 'handback_policy_file_bad{namespace="left"}', values: 1x6 }
      - { series: 'handback_hub_policy_file_bad{namespace="mended"}', values: 1x3 0x2 }
    alert_rule_test:
      - alertname: HandbackPolicyFileBad
        eval_time: 6m
        exp_alerts:
          - exp_labels: { severity: warning, namespace: left }
            exp_annotations:
              summary: The policy file has a bad edit, so older rules are in force and a restart would fail.
              action: Run handback policy check on the file, and mend what it names.
