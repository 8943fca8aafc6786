ARG DEBIAN_IMAGE=debian:13-slim
FROM ${DEBIAN_IMAGE}
# Programs run as uid 65534, and many look that account up.
RUN usermod --login user --home /home/user --shell /bin/bash nobody && groupmod --new-name user nogroup
# A slim image has no folder for manual pages, and the JDK's set-up links some into it.
RUN mkdir -p /usr/share/man/man1 \
 && apt-get update && apt-get install -y --no-install-recommends ca-certificates openjdk-21-jdk-headless make \
 && rm -rf /var/lib/apt/lists/*
# An archive of the classes that javac loads, so that each compile maps them and doesn't parse them again. Only G1 can
# also put the graph of modules and the start-up heap into it, though any collector can load them.
COPY Sample.java /tmp/sample/
RUN java -XX:DumpLoadedClassList=/tmp/sample/classes com.sun.tools.javac.Main -proc:none /tmp/sample/Sample.java \
 && java -Xshare:dump -XX:+UseG1GC -XX:SharedClassListFile=/tmp/sample/classes -XX:SharedArchiveFile=/opt/javac.jsa \
 && test -s /opt/javac.jsa && rm -rf /tmp/sample /tmp/hsperfdata_root
