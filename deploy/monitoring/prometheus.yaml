# The rules and the dashboard need the job's name, and the label "node" with the name from the fleet file.
global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: vipeer
    static_configs:
      - {targets: ["paris:9101"], labels: {node: paris}}
      - {targets: ["lyon:9101"], labels: {node: lyon}}
      - {targets: ["nice:9101"], labels: {node: nice}}
