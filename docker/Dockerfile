# From the root of a clone: docker build -f docker/Dockerfile -t muster .

# Needs JDK 25, Maven, a shell and the usual Unix tools.
ARG BUILD_IMAGE=maven:3.9-eclipse-temurin-25
# Needs only glibc.
ARG RUNTIME_IMAGE=gcr.io/distroless/base-nossl-debian13

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
COPY . .
# For a mirror or a proxy, as in --build-arg MAVEN_FLAGS="-s .mvn/settings.xml".
ARG MAVEN_FLAGS=
RUN mvn -B -q -Dquick -Dmaven.test.skip ${MAVEN_FLAGS} -pl store-server -am package

# /opt/muster/dist is what the archive holds. Its launcher needs a shell, so the image's command is a #! line instead.
# Only a copy needs the class cache of `muster run`, and `muster copy` unpacks it.
RUN set -e; \
    sh packaging/layout.sh "$(dirname "$(dirname "$(readlink -f "$(command -v jlink)")")")" /opt/muster/dist; \
    own=/opt/muster/dist/libexec/muster; \
    [ ! -f $own/agent/classes ] || gzip $own/agent/classes; \
    mkdir /opt/muster/bin /empty; \
    echo "#!$own/java/bin/java @/opt/muster/java.options" > /opt/muster/bin/muster; \
    { cat $own/jvm.options; \
      echo "-XX:AOTCache=$own/classes -XX:MaxRAMPercentage=50 -XX:+ExitOnOutOfMemoryError"; \
      echo "-Dmuster.prefix=/opt/muster/dist -Djava.library.path=$own/native -Djna.boot.library.path=$own/native"; \
      echo "-cp $own/muster.jar dev.muster.internal.cli.ImageMain"; } > /opt/muster/java.options; \
    chmod 755 /opt/muster /opt/muster/bin /opt/muster/bin/muster; \
    chmod 644 /opt/muster/java.options

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title="Muster" \
      org.opencontainers.image.description="A rendezvous store for unmodified PyTorch jobs" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /opt/muster /opt/muster
# A new volume takes its owner from the folder that it covers.
COPY --from=build --chown=65532:65532 /empty /var/lib/muster
ENV PATH=/opt/muster/bin:/usr/local/bin:/usr/bin:/bin
USER 65532:65532
EXPOSE 29500 29580 29590
# This finds another admin port in MUSTER_ADMIN_PORT, but cannot see the flag.
HEALTHCHECK --interval=10s --timeout=10s --start-period=30s \
    CMD ["muster", "wait", "--server", "127.0.0.1", "--timeout", "0"]
ENTRYPOINT ["muster"]
