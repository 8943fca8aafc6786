# Stands in for dxflrs/garage, which holds only this program.
ARG DEBIAN_IMAGE
FROM ${DEBIAN_IMAGE}
COPY garage /garage
CMD ["/garage", "server"]
