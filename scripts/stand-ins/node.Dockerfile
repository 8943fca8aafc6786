# Stands in for node:24-trixie-slim.
ARG DEBIAN_IMAGE
FROM ${DEBIAN_IMAGE}
COPY node /opt/node
# The CA goes in npm's own settings: NODE_EXTRA_CA_CERTS would slow every start of Node.
RUN ln -s /opt/node/bin/node /opt/node/bin/npm /opt/node/bin/npx /usr/local/bin/ \
 && mkdir -p /opt/node/etc && echo cafile=/etc/ssl/host-ca.crt >/opt/node/etc/npmrc \
 && useradd --uid 1000 --create-home node
CMD ["node"]
