apiVersion: 1
providers:
  - name: Fumehood
    type: file
    options:
      path: /etc/fumehood-grafana/dashboards
