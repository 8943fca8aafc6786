# Publishes the api's port for previews, for a TLS proxy on this machine. See docs/deployment.md#tls-in-front.
services:
  api:
    environment:
      FUMEHOOD_PREVIEW_DOMAIN: ${FUMEHOOD_PREVIEW_DOMAIN:?Set it to a domain such as sandbox.example.net}
    ports: ["127.0.0.1:${FUMEHOOD_PREVIEW_PORT:-8081}:8081"]
