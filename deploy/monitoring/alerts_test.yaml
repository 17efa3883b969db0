# promtool test rules alerts_test.yaml
#
# Each case lists every alert that fires, so it also shows which stay quiet.
rule_files: [alerts.yaml]
evaluation_interval: 1m

tests:
  - name: a node that dies is reported once, and not for each link; a drained one only after two hours
    interval: 1m
    input_series:
      - {series: 'up{job="vipeer", node="paris"}', values: 1x130}
      - {series: 'up{job="vipeer", node="lyon"}', values: 1 0x130}
      - {series: 'up{job="vipeer", node="nice"}', values: 1 0x130}
      - {series: 'vipeer_drained{node="lyon"}', values: 0 stale}
      - {series: 'vipeer_drained{node="nice"}', values: 1 stale}
      - {series: 'vipeer_face_up{node="paris", neighbour="lyon"}', values: 1 0x130}
      - {series: 'vipeer_face_up{node="paris", neighbour="lille"}', values: 1x130}
    promql_expr_test:
      - {expr: &firing 'count by (alertname, node) (ALERTS{alertstate="firing"})', eval_time: 2m, exp_samples: []}
      - expr: *firing
        eval_time: 30m
        exp_samples:
          - {labels: '{alertname="VipeerNodeDown", node="lyon"}', value: 1}
      - expr: *firing
        eval_time: 125m
        exp_samples:
          - {labels: '{alertname="VipeerNodeDown", node="lyon"}', value: 1}
          - {labels: '{alertname="VipeerNodeDown", node="nice"}', value: 1}

  - name: no target at all is an outage
    interval: 1m
    promql_expr_test:
      - expr: *firing
        eval_time: 3m
        exp_samples:
          - {labels: '{alertname="VipeerFleetDown"}', value: 1}

  - name: a broken link is a warning, and the last one is critical
    interval: 1m
    input_series:
      - {series: 'up{job="vipeer", node="paris"}', values: 1x10}
      - {series: 'vipeer_face_up{node="paris", neighbour="lyon"}', values: 1x10}
      - {series: 'vipeer_face_up{node="paris", neighbour="nice"}', values: 0x10}
      - {series: 'vipeer_face_up{node="nice", neighbour="paris"}', values: 0x10}
    promql_expr_test:
      - expr: *firing
        eval_time: 6m
        exp_samples:
          - {labels: '{alertname="VipeerLinkDown", node="paris"}', value: 1}
          - {labels: '{alertname="VipeerLinkDown", node="nice"}', value: 1}
          - {labels: '{alertname="VipeerNodeCutOff", node="nice"}', value: 1}

  - name: failures count only where they are both many and a large share
    interval: 1m
    input_series:
      - {series: 'up{job="vipeer", node="paris"}', values: 1x20}
      - {series: 'vipeer_requests_total{node="paris", outcome="hit"}', values: 0+60000x20}
      - {series: 'vipeer_requests_total{node="paris", outcome="failed"}', values: 0+60x20}
      - {series: 'vipeer_requests_total{node="lyon", outcome="hit"}', values: 0+900x20}
      - {series: 'vipeer_requests_total{node="lyon", outcome="failed"}', values: 0+100x20}
      - {series: 'vipeer_requests_total{node="nice", outcome="failed"}', values: 0+1x20}
    alert_rule_test:
      - alertname: VipeerRequestsFailing
        eval_time: 15m
        exp_alerts:
          - exp_labels: {node: lyon, severity: critical}
            exp_annotations:
              summary: 10% of the requests to lyon fail.
              description: Its log gives the reason, and the node that gave up.

  - name: a mirror that takes over is a warning, and missing files are no fault
    interval: 1m
    input_series:
      - {series: 'up{job="vipeer", node="paris"}', values: 1x20}
      - {series: 'vipeer_origin_healthy{node="paris", service="vod", origin="a"}', values: 0x20}
      - {series: 'vipeer_origin_healthy{node="paris", service="vod", origin="b"}', values: 1x20}
      - {series: 'vipeer_origin_requests_total{service="vod", status="error"}', values: 0+12x20}
      - {series: 'vipeer_origin_requests_total{service="vod", status="404"}', values: 0+600x20}
      - {series: 'vipeer_origin_requests_total{service="live", status="503"}', values: 0+600x20}
      - {series: 'vipeer_origin_requests_total{service="live", status="200"}', values: 0+60x20}
    promql_expr_test:
      - expr: count by (alertname, service) (ALERTS{alertstate="firing"})
        eval_time: 16m
        exp_samples:
          - {labels: '{alertname="VipeerOriginDown", service="vod"}', value: 1}
          - {labels: '{alertname="VipeerOriginsFailing", service="live"}', value: 1}

  - name: what lasts on nice is reported, and what passes on paris is not
    interval: 1m
    input_series:
      - {series: 'up{job="vipeer", node="paris"}', values: 1x20}
      - {series: 'process_start_time_seconds{job="vipeer", node="paris"}', values: 1 2x20}
      - {series: 'process_start_time_seconds{job="vipeer", node="nice"}', values: 1+60x20}
      - {series: 'vipeer_control_up{node="paris"}', values: 0 1x20}
      - {series: 'vipeer_control_up{node="nice"}', values: 0x20}
      - {series: 'vipeer_purges_caught_up{node="paris"}', values: 0 1x20}
      - {series: 'vipeer_purges_caught_up{node="nice"}', values: 0x20}
      - {series: 'vipeer_store_writable{node="paris"}', values: 0 1x20}
      - {series: 'vipeer_store_writable{node="nice"}', values: 0x20}
      - {series: 'vipeer_store_damaged_total{node="paris"}', values: 0 2x20}
      - {series: 'vipeer_store_damaged_total{node="nice"}', values: 0+2x20}
      - {series: 'vipeer_shed{node="paris"}', values: 0x10 0.2x10}
      - {series: 'vipeer_shed{node="nice"}', values: 0.2x20}
      - {series: 'vipeer_overload_refused_total{node="paris", what="request"}', values: 0 5000x20}
      - {series: 'vipeer_overload_refused_total{node="nice", what="connection"}', values: 0+5000x20}
      - {series: 'vipeer_reload_failed{node="paris"}', values: 1 0x20}
      - {series: 'vipeer_reload_failed{node="nice"}', values: 1x20}
      - {series: 'vipeer_access_log_dropped_total{node="paris"}', values: 0 50x20}
      - {series: 'vipeer_access_log_dropped_total{node="nice"}', values: 0+50x20}
    promql_expr_test:
      - expr: *firing
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="VipeerNodeRestarting", node="nice"}', value: 1}
          - {labels: '{alertname="VipeerControlPlaneDown"}', value: 1}
          - {labels: '{alertname="VipeerStoreNotTrusted", node="nice"}', value: 1}
          - {labels: '{alertname="VipeerStoreFailing", node="nice"}', value: 1}
          - {labels: '{alertname="VipeerStoreDamaged", node="nice"}', value: 1}
          - {labels: '{alertname="VipeerEdgeOverloaded", node="nice"}', value: 1}
          - {labels: '{alertname="VipeerEdgeRefusing", node="nice"}', value: 1}
          - {labels: '{alertname="VipeerReloadFailed", node="nice"}', value: 1}
          - {labels: '{alertname="VipeerAccessLogDropping", node="nice"}', value: 1}
