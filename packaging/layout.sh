#!/bin/sh
# Fills a folder with Muster and a trimmed copy of a JDK. The archive, the wheel and the image are all made of it.
# Usage: packaging/layout.sh JDK FOLDER, both absolute. Prints Muster's version.
set -eu
jdk=$1 prefix=$2
own=$prefix/libexec/muster
doc=$prefix/share/doc/muster
cd "$(dirname "$0")/.."
root=$PWD
umask 022
export LC_ALL=C.UTF-8
unset JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS MUSTER_JAVA_OPTS

MODULES=java.base,java.logging,java.management,java.naming,java.xml,jdk.management,jdk.net,jdk.unsupported
# 2 January 2000. Any fixed time would do: see launcher.sh.
JAR_TIME=946771200

case $(uname -m) in
  x86_64) netty=x86_64 jna=x86-64 ;;
  aarch64) netty=aarch_64 jna=aarch64 ;;
  *) echo "Muster is packaged for x86-64 and AArch64, not for $(uname -m)." >&2 && exit 1 ;;
esac
feature=$(sed -n 's/^JAVA_VERSION="\([0-9]*\).*/\1/p' "$jdk/release")
# TLS needs elliptic curves, which are in java.base only from JDK 22.
[ "$feature" -ge 22 ] || MODULES=$MODULES,jdk.crypto.ec

# This builds the jar if need be.
version=$(./muster --version)

mkdir -p "$prefix/bin" "$own/native" "$doc/licenses/jar" "$prefix/share/muster/slurm"
cp packaging/launcher.sh "$prefix/bin/muster"
cp store-server/target/muster.jar store-server/jvm.options store-server/agent.options packaging/inheritance.sh "$own"
cp -R packaging/systemd "$prefix/share/muster"
cp examples/ddp.py examples/hang.py "$prefix/share/muster"
cp examples/*.sbatch examples/slurm/*.sbatch "$prefix/share/muster/slurm"
cp LICENSE packaging/THIRD-PARTY.md "$doc"
cp packaging/licenses/* "$doc/licenses"
# The jar's manifest says the same, but the image does not start it with -jar.
echo --enable-native-access=ALL-UNNAMED >> "$own/jvm.options"
# Muster's classes take a few megabytes, and the usual 1 GiB of address space would not fit under many a ulimit -v.
echo '-XX:CompressedClassSpaceSize=128m -XX:-UsePerfData' >> "$own/jvm.options"

compression=zip-6
[ "$feature" -ge 21 ] || compression=2
"$jdk/bin/jlink" --output "$own/java" --add-modules "$MODULES" --compress "$compression" \
  --no-man-pages --no-header-files --strip-java-debug-attributes >&2
# A wheel cannot hold links.
cp -R -L "$own/java/legal" "$doc/licenses/java"
rm -rf "$own/java/legal"
[ ! -f "$jdk/NOTICE" ] || cp "$jdk/NOTICE" "$doc/licenses/java"
cp "$jdk/release" "$doc/licenses/java"

# Native libraries are unpacked now, as a node may have no folder that is both writable and executable.
unpacked=$prefix/unpacked
mkdir "$unpacked"
cd "$unpacked"
"$jdk/bin/jar" -xf "$own/muster.jar" META-INF "com/sun/jna/linux-$jna"
cp META-INF/native/*_"$netty".so "com/sun/jna/linux-$jna"/*.so "$own/native"
cp META-INF/*LICENSE* META-INF/NOTICE* "$doc/licenses/jar"
cp META-INF/resources/_static/lit-html/*/LICENSE "$doc/licenses/jar/lit-html-LICENSE"
cd "$root"
rm -r "$unpacked"

java=$own/java/bin/java
"$java" -cp "$own/muster.jar" dev.muster.internal.cli.Completions "$prefix/share"

touch -d "@$JAR_TIME" "$own/muster.jar"
if [ "$feature" -ge 25 ]; then
  rehearse() {
    "$java" "@$own/jvm.options" "@$3" "-Djava.library.path=$own/native" "-Djna.boot.library.path=$own/native" \
      -cp "$own/muster.jar" dev.muster.internal.cli.ClassCache "$1" "$2" || return
    # The first two lines give the cache's size and place, which the launcher finds for itself.
    sed 1,2d "$2/options" >> "$own/jvm.options"
    rm "$2/options"
    echo "$(stat -c %s "$2/classes") $JAR_TIME" > "$2/classes.stamp"
  }
  # An agent asks more of the kernel than a server does, and an emulated build may not offer it.
  rehearse agent "$own/agent" "$own/agent.options" || echo "muster run will start without a class cache." >&2
  rehearse server "$own" /dev/null
else
  # An older Java's cache of Muster's classes could not be moved to another folder, so it gets one of its own classes.
  "$java" -Xshare:dump > /dev/null
fi

chmod -R u+w,a+rX,go-w "$prefix"
chmod 755 "$prefix/bin/muster"
echo "${version#muster }"
