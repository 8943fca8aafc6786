{{- with .Values.worker.autoscaling }}
{{- if and .enabled (not $.Values.maintenance) }}
{{- $name := printf "%s-worker" (include "fumehood.name" $) }}
{{- $own := printf `deployment="%s"` (include "fumehood.deploymentLabel" $) }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: {{ $name }}
  labels: {{- include "fumehood.labels" (list $ "worker") | nindent 4 }}
spec:
  scaleTargetRef: { name: {{ $name }} }
  minReplicaCount: {{ int .minReplicas }}
  maxReplicaCount: {{ int .maxReplicas }}
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        # The sandboxes of a worker that leaves lose their processes, so workers leave slowly.
        scaleDown:
          stabilizationWindowSeconds: 600
          policies: [{ type: Pods, value: 1, periodSeconds: 60 }]
  triggers:
    # Running executions count too. The queue alone is empty whenever there are enough workers, and they would be removed.
    - type: prometheus
      name: executions
      metadata:
        serverAddress: {{ quote .prometheusUrl }}
        threshold: "{{ int .executionsPerWorker }}"
        query: >-
          sum(max by (template) (fumehood_queue_depth{ {{- $own }}}))
          + (sum(fumehood_containers{ {{- $own }},state="busy"}) or vector(0))
    - type: prometheus
      name: sandboxes
      metadata:
        serverAddress: {{ quote .prometheusUrl }}
        threshold: "{{ int .sandboxesPerWorker }}"
        query: >-
          sum(fumehood_sandboxes{ {{- $own }},state="running"})
{{- end }}
{{- end }}
