# Stands in for debian:13-slim, which is the same minimal set of packages.
# It must lack whatever that image lacks, such as CA certificates, or tests pass here and fail for users.
FROM scratch
ADD root.tar /
# A machine with no registry often reaches packages through a mirror with a private CA.
# Only pip and npm are told of this bundle. It is in no place where other programs look for one.
COPY host-ca.crt /etc/ssl/host-ca.crt
RUN printf '[global]\ncert = /etc/ssl/host-ca.crt\n' >/etc/pip.conf \
 && printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d && chmod +x /usr/sbin/policy-rc.d
ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
CMD ["bash"]
