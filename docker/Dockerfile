# From the root of a clone: docker build -f docker/Dockerfile -t muster .

# Needs JDK 25, Maven and a shell.
ARG BUILD_IMAGE=maven:3.9-eclipse-temurin-25
# Needs only glibc.
ARG RUNTIME_IMAGE=gcr.io/distroless/base-nossl-debian12

FROM ${BUILD_IMAGE} AS build
RUN jlink --output /opt/muster/java --no-man-pages --no-header-files --compress zip-6 --strip-java-debug-attributes \
    --add-modules java.base,java.logging,java.management,java.naming,java.xml,jdk.management,jdk.net,jdk.unsupported

WORKDIR /src
COPY . .
# For a mirror or a proxy, as in --build-arg MAVEN_FLAGS="-s .mvn/settings.xml".
ARG MAVEN_FLAGS=
RUN mvn -B -q -Dquick -Dmaven.test.skip ${MAVEN_FLAGS} -pl store-server -am package

# The jar, behind a #! line, is a command that needs no shell. Netty's native library is unpacked now, because a
# read-only container has nowhere to put it. The class cache is valid only for these paths, and so comes last.
RUN set -e; \
    mkdir /opt/muster/bin /opt/muster/lib; \
    { echo '#!/opt/muster/java/bin/java @/opt/muster/java.options'; cat store-server/target/muster.jar; } \
      > /opt/muster/bin/muster; \
    chmod 755 /opt/muster/bin/muster; \
    jar -xf store-server/target/muster.jar META-INF/native; \
    cp META-INF/native/*.so /opt/muster/lib; \
    cp LICENSE /opt/muster; \
    { cat store-server/jvm.options; \
      echo '-Djava.library.path=/opt/muster/lib -XX:-UsePerfData -XX:+ExitOnOutOfMemoryError'; \
      echo '-XX:MaxRAMPercentage=50'; } > /opt/muster/java.options; \
    /opt/muster/java/bin/java @/opt/muster/java.options -cp /opt/muster/bin/muster \
      dev.muster.internal.cli.ClassCache /opt/muster/cache; \
    { cat /opt/muster/cache/options; echo -jar; } >> /opt/muster/java.options; \
    chmod -R a+rX /opt/muster

FROM ${RUNTIME_IMAGE}
LABEL org.opencontainers.image.title="Muster" \
      org.opencontainers.image.description="A rendezvous store for unmodified PyTorch jobs" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /opt/muster /opt/muster
ENV PATH=/opt/muster/bin:/usr/local/bin:/usr/bin:/bin
USER 65532:65532
EXPOSE 29500 29580
# This finds another admin port in MUSTER_ADMIN_PORT, but cannot see the flag.
HEALTHCHECK --interval=10s --timeout=10s --start-period=30s \
    CMD ["muster", "wait", "--server", "127.0.0.1", "--timeout", "0"]
ENTRYPOINT ["muster"]
