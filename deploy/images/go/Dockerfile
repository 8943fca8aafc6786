ARG DEBIAN_IMAGE=debian:13-slim
FROM ${DEBIAN_IMAGE}
# Programs run as uid 65534, and many look that account up.
RUN usermod --login user --home /home/user --shell /bin/bash nobody && groupmod --new-name user nogroup
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates golang-go make tzdata \
 && rm -rf /var/lib/apt/lists/*
# There is no C compiler and no network, so Go should not look for either.
ENV CGO_ENABLED=0 GOPROXY=off GOTOOLCHAIN=local

COPY layered-cache.go /usr/local/src/
RUN go build -ldflags=-s -o /usr/local/bin/go-layered-cache /usr/local/src/layered-cache.go && rm -rf /root/.cache
# Fills the lower layer with the standard library, and with what `go test` and `go vet` work out about it.
RUN export GOCACHEPROG='go-layered-cache /opt/go-cache' && mkdir /tmp/std && cd /tmp/std && go mod init warm \
 && { echo 'package warm'; go list std | grep -Ev 'internal|vendor|runtime/cgo' | sed 's/.*/import _ "&"/'; } >std_test.go \
 && go test && go vet && rm -rf /tmp/std /root/.cache
ENV GOCACHEPROG='go-layered-cache /tmp/.cache/go-layer /opt/go-cache'
# For the compile step. In a new HOME, Go would first set up its telemetry, and start a process for it.
RUN XDG_CONFIG_HOME=/opt/go-config go telemetry off
