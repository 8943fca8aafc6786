FROM ${NODE_IMAGE}
# newuidmap gets its rights from fumehood.sh, and maps only the ids that are listed here.
RUN apt-get update && apt-get install -y --no-install-recommends bubblewrap uidmap && rm -rf /var/lib/apt/lists/* \
 && find / -xdev -type f -perm /6000 -exec chmod ug-s {} + \
 && useradd --uid 65528 --gid node --no-create-home --key UID_MAX=65528 worker \
 && printf 'worker:%s\n' 65529:1 65534:1 1879048192:134217728 >/etc/subuid && echo worker:65534:1 >/etc/subgid \
 && install -d -m 700 /root /root/proc && install -d -o node -g node -m 700 /data \
 && install -d -o node -g node -m 2770 /storage
COPY --from=packed /images /images
COPY --from=service-build /app /app
RUN chmod 755 /app/deploy/worker/*.sh && ln -s /app/deploy/worker/fumehood.sh /usr/local/bin/fumehood
# A recipe's hash covers the names of its bases, so the worker must know those that its images were built on.
ARG DEBIAN_IMAGE
ARG NODE_IMAGE
ENV FUMEHOOD_DEBIAN_IMAGE=${DEBIAN_IMAGE} FUMEHOOD_NODE_IMAGE=${NODE_IMAGE}
ENV FUMEHOOD_ENGINE=bubblewrap FUMEHOOD_INSTALL_IMAGES=false FUMEHOOD_BUNDLE_DIR=/images FUMEHOOD_ROOTFS_DIR=/data/rootfs
ENV NODE_ENV=production FUMEHOOD_DATA_DIR=/data FUMEHOOD_HOST=0.0.0.0 FUMEHOOD_METRICS_HOST=0.0.0.0 FUMEHOOD_WORKER_HOST=0.0.0.0
EXPOSE 8080 9464
ENTRYPOINT ["fumehood"]
CMD ["worker"]
