# critical: viewers are hurt now. warning: the fleet copes, but someone should look today.
groups:
  - name: vipeer-viewers
    rules:
      - alert: VipeerFleetDown
        expr: absent(up{job="vipeer"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No node answers.
          description: Either all are down, or Prometheus cannot reach their admin addresses.

      - alert: VipeerRequestsFailing
        # On a quiet node, one failure would be a large share.
        expr: |
          sum by (node) (rate(vipeer_requests_total{outcome="failed"}[5m]))
            / sum by (node) (rate(vipeer_requests_total[5m])) > 0.02
          and sum by (node) (rate(vipeer_requests_total{outcome="failed"}[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests to {{ $labels.node }} fail."
          description: Its log gives the reason, and the node that gave up.

      - alert: VipeerOriginsFailing
        expr: |
          sum by (service) (rate(vipeer_origin_requests_total{status=~"error|429|5.."}[5m]))
            / sum by (service) (rate(vipeer_origin_requests_total[5m])) > 0.5
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Most requests to the origins of {{ $labels.service }} fail.
          description: Viewers may get only what is stored. The PoPs' logs give the reason.

      - alert: VipeerNodeCutOff
        expr: max by (node) (vipeer_face_up) == 0 unless on (node) vipeer_drained == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.node }} has no link that works."
          description: Check the network between it and its neighbours' peer ports, and its keys.

  - name: vipeer-nodes
    rules:
      - alert: VipeerNodeDown
        # A node that was drained when it was last seen has two hours for its maintenance.
        expr: up{job="vipeer"} == 0 unless on (node) last_over_time(vipeer_drained[2h]) == 1
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} does not answer."
          description: Run `vipeer status` to see whether its neighbours still reach it.

      - alert: VipeerNodeRestarting
        expr: changes(process_start_time_seconds{job="vipeer"}[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} keeps restarting."
          description: Read its log, and look for the kernel's out-of-memory killer.

      - alert: VipeerLinkDown
        # A node that is down has its own alert, and needs none for each of its links.
        expr: |
          vipeer_face_up == 0
          unless on (neighbour) label_replace(up{job="vipeer"} == 0, "neighbour", "$1", "node", "(.*)")
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} has no link to {{ $labels.neighbour }}."
          description: Routes avoid it. Check the peer port, which is UDP for quic and TCP for tls.

      - alert: VipeerControlPlaneDown
        expr: count(vipeer_control_up == 0) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} of the nodes cannot reach the control plane."
          description: Video flows, but they take no orders and shed no load. Run `vipeer status`.

      - alert: VipeerStoreNotTrusted
        expr: vipeer_purges_caught_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} treats its store as misses."
          description: Neither the control plane nor a neighbour has told it which purges it missed.

      - alert: VipeerStoreFailing
        expr: vipeer_store_writable == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} cannot write to {{ $labels.volume }}."
          description: It serves without that disk. Its log gives the device's errors.

      - alert: VipeerStoreDamaged
        expr: increase(vipeer_store_damaged_total[1h]) > 10
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} finds damaged records in {{ $labels.volume }}."
          description: No viewer gets them. Run `vipeer store verify` there, and check the device.

      - alert: VipeerEdgeOverloaded
        expr: vipeer_shed > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} sends {{ $value | humanizePercentage }} of its viewers elsewhere."
          description: It is short of bandwidth, connections or CPU. Add an edge to its site.

      - alert: VipeerEdgeRefusing
        expr: sum without (what) (rate(vipeer_overload_refused_total[5m])) > 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} refuses {{ $value | humanize }} connections or requests a second."
          description: It has more than its CPU or its limit of connections can take. Add an edge to its site.

      - alert: VipeerOriginDown
        expr: vipeer_origin_healthy == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The last request from {{ $labels.node }} to {{ $labels.origin }} failed.
          description: The service's other origins come first until it answers well.

      - alert: VipeerReloadFailed
        expr: vipeer_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} refused its files at the last reload."
          description: It runs on the earlier ones, and would not start on these. Its log says why.

      - alert: VipeerAccessLogDropping
        expr: rate(vipeer_access_log_dropped_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.node }} drops lines of its access log."
          description: The log's disk is full or too slow.
