global:
  scrape_interval: 10s

# Compose's DNS has an address for each replica, so scaled services are found as they come and go.
scrape_configs:
  - job_name: fumehood-api
    dns_sd_configs:
      - { names: [api], type: A, port: 9464, refresh_interval: 10s }
  - job_name: fumehood-worker
    dns_sd_configs:
      - { names: [worker], type: A, port: 9464, refresh_interval: 10s }
