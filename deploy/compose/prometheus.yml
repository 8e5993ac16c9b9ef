global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The alert RowcastDown depends on this job name.
  - job_name: rowcast
    static_configs:
      - targets: ["rowcast:8083"]
