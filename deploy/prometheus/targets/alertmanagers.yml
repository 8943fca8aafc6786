# Where alerts are sent. Prometheus picks up a change as it runs.
#
# - targets: ["alertmanager.example.com:9093"]
