# Stands in for the image that holds a pod's namespaces.
ARG DEBIAN_IMAGE
FROM ${DEBIAN_IMAGE}
CMD ["sleep", "infinity"]
