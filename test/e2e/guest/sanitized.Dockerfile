# The guest under AddressSanitizer and UndefinedBehaviorSanitizer. It needs glibc, so it runs in our Debian images.
ARG DEBIAN_IMAGE=debian:13-slim
FROM ${DEBIAN_IMAGE} AS build
RUN apt-get update && apt-get install -y --no-install-recommends gcc libc6-dev libxxhash-dev linux-libc-dev musl-tools \
 && rm -rf /var/lib/apt/lists/*
COPY native /native
RUN mkdir /out && gcc -std=gnu11 -D_GNU_SOURCE -O1 -g -Wall -Wextra -Werror -fsanitize=address,undefined \
      -fno-sanitize-recover=all -static-libasan -static-libubsan -static-libgcc -o /out/guest /native/*.c \
 && gcc -std=gnu11 -D_GNU_SOURCE -O1 -g -Wall -Wextra -Werror -fsanitize=address,undefined \
      -fno-sanitize-recover=all -static-libasan -static-libubsan -static-libgcc -o /out/confine /native/confine/*.c
COPY etc /out/etc

FROM scratch
COPY --from=build /out /.fumehood
