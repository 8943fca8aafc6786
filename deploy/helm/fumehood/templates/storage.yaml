{{- if include "fumehood.bundlesStorage" . }}
{{- $name := printf "%s-storage" (include "fumehood.name" .) }}
{{- $component := list . "storage" }}
{{- $bundled := .Values.storage.bundled }}
{{- $settings := .Files.Get "files/garage.toml" | replace "0.0.0.0" (ternary "[::]" "0.0.0.0" .Values.ipv6) }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}
  labels: {{- include "fumehood.labels" $component | nindent 4 }}
data:
  garage.toml: {{ $settings | toJson }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "fumehood.labels" $component | nindent 4 }}
spec:
  selector: {{- include "fumehood.selector" $component | nindent 4 }}
  ports: [{ name: s3, port: 3900 }, { name: admin, port: 3903 }]
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "fumehood.labels" $component | nindent 4 }}
spec:
  serviceName: {{ $name }}
  selector:
    matchLabels: {{- include "fumehood.selector" $component | nindent 6 }}
  volumeClaimTemplates: {{- include "fumehood.claim" $bundled | nindent 4 }}
  template:
    metadata:
      labels: {{- include "fumehood.labels" $component | nindent 8 }}
      annotations:
        checksum/config: {{ $settings | sha256sum }}
    spec:
      terminationGracePeriodSeconds: 90
      {{- include "fumehood.podSecurity" . | nindent 6 }}
      {{- include "fumehood.podBasics" . | nindent 6 }}
      {{- include "fumehood.placement" $bundled | nindent 6 }}
      containers:
        - name: garage
          image: {{ quote $bundled.image }}
          command: [/garage, --config, /etc/garage/garage.toml, server]
          env:
            # Below this level it logs each request, with the object's name.
            - { name: RUST_LOG, value: warn }
            {{- include "fumehood.secretVariable" (list . "GARAGE_RPC_SECRET" "storage-admin-key") | nindent 12 }}
            {{- include "fumehood.secretVariable" (list . "GARAGE_ADMIN_TOKEN" "storage-admin-key") | nindent 12 }}
          ports: [{ name: s3, containerPort: 3900 }, { name: admin, containerPort: 3903 }]
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 1Gi }
          securityContext: {{- include "fumehood.unprivileged" 1000 | nindent 12 }}
          {{- include "fumehood.lateStop" . | nindent 10 }}
          readinessProbe:
            tcpSocket: { port: s3 }
            periodSeconds: 2
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: config, mountPath: /etc/garage, readOnly: true }
      volumes:
        - { name: config, configMap: { name: {{ $name }} } }
{{- end }}
