# Workers on other machines. Prometheus picks up a change as it runs.
#
# - targets: ["10.0.0.6:9464", "10.0.0.7:9464"]
