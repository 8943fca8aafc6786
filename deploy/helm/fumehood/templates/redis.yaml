{{- if include "fumehood.bundlesRedis" . }}
{{- $name := printf "%s-redis" (include "fumehood.name" .) }}
{{- $component := list . "redis" }}
{{- $bundled := .Values.redis.bundled }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "fumehood.labels" $component | nindent 4 }}
spec:
  selector: {{- include "fumehood.selector" $component | nindent 4 }}
  ports: [{ name: redis, port: 6379 }]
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
    spec:
      terminationGracePeriodSeconds: 90
      securityContext: { fsGroup: 999, fsGroupChangePolicy: OnRootMismatch }
      {{- include "fumehood.podBasics" . | nindent 6 }}
      {{- include "fumehood.placement" $bundled | nindent 6 }}
      containers:
        - name: redis
          image: {{ quote $bundled.image }}
          # The settings go through a file, so that the password is in no command line.
          command:
            - sh
            - -ec
            - |
              printf '%s\nrequirepass "%s"\n' "$SETTINGS" "$REDISCLI_AUTH" >/tmp/redis.conf
              exec redis-server /tmp/redis.conf --dir /data --maxmemory {{ int $bundled.maxMemoryMb }}mb
          env:
            - { name: SETTINGS, value: {{ .Files.Get "files/redis.conf" | toJson }} }
            {{- include "fumehood.secretVariable" (list . "REDISCLI_AUTH" "redis-password") | nindent 12 }}
          ports: [{ name: redis, containerPort: 6379 }]
          # Redis can need twice its memory while it rewrites its file.
          resources:
            requests: { cpu: 100m, memory: {{ int $bundled.maxMemoryMb }}Mi }
            limits: { memory: {{ add (mul 2 $bundled.maxMemoryMb) 128 }}Mi }
          securityContext: {{- include "fumehood.unprivileged" 999 | nindent 12 }}
          {{- include "fumehood.lateStop" . | nindent 10 }}
          readinessProbe:
            exec: { command: [sh, -c, redis-cli ping | grep -q PONG] }
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: tmp, emptyDir: { medium: Memory, sizeLimit: 1Mi } }
{{- end }}
