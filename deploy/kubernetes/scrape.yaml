# Not a manifest: the scrape settings for a Prometheus in the namespace "monitoring".
scrape_configs:
  - job_name: vipeer
    kubernetes_sd_configs:
      - role: pod
        namespaces: {names: [vipeer]}
    relabel_configs:
      - {source_labels: [__meta_kubernetes_pod_container_port_name], regex: admin, action: keep}
      - {source_labels: [__meta_kubernetes_pod_label_app_kubernetes_io_instance], target_label: node}
      - {source_labels: [node], target_label: instance} # A pod's address changes at each restart.
