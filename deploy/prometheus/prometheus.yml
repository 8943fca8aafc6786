global:
  scrape_interval: 10s
  evaluation_interval: 10s

rule_files: [alerts.yml]

alerting:
  alertmanagers:
    - file_sd_configs:
        - files: [targets/alertmanagers.yml]

# Compose's DNS has an address for each replica, so scaled services are found as they come and go.
# The final dot keeps the host's search domains out of it.
scrape_configs:
  - job_name: fumehood-api
    dns_sd_configs:
      - { names: [api.], type: A, port: 9464, refresh_interval: 10s }
  - job_name: fumehood-worker
    dns_sd_configs:
      - { names: [worker.], type: A, port: 9464, refresh_interval: 10s }
    file_sd_configs:
      # Not every file system tells a container of a change.
      - { files: [targets/workers.yml], refresh_interval: 30s }
