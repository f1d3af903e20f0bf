#!/bin/sh
# Runs Muster on the Java that came with it. MUSTER_JAVA_OPTS adds JVM flags, such as -Xmx4g.
# A job's command gets the variables that this script was given, whatever it changes below.
set -euf
given_path=${PATH:-}
PATH=/usr/bin:/bin:$given_path

fail() {
  printf 'muster: %s\n' "$1" >&2
  exit 125
}

prefix=$(readlink -f -- "$0")
prefix=${prefix%/*/*}
own=$prefix/libexec/muster
[ -f "$own/muster.jar" ] || fail "there is no $own/muster.jar. Link to bin/muster instead of copying it alone."
[ -x "$own/java/bin/java" ] || fail "cannot execute $own/java/bin/java. Is its file system mounted noexec?"
case $prefix in
  *:* | *! | *!/*) fail "Java cannot start from $prefix, whose path has a ':' or a '!/'. Move it." ;;
esac
[ -n "$(pwd -P 2> /dev/null)" ] || fail "the current folder no longer exists."
# Java reads file names by the locale, and batch jobs often have none.
case $(locale charmap 2> /dev/null) in ANSI_X3.4-1968 | "") export LC_ALL=C.UTF-8 ;; esac

role=/dev/null classes=$own/classes
if [ "${1:-}" = run ]; then
  role=$own/agent.options classes=$own/agent/classes
  # shellcheck source=packaging/inheritance.sh
  . "$own/inheritance.sh"
  require_headroom
  hand_over_inheritance
fi
# These are meant for the user's own Java programs.
unset JAVA_TOOL_OPTIONS JDK_JAVA_OPTIONS _JAVA_OPTIONS

# The class cache halves the start. Java takes it only if the jar has the time that it had then, which pip does not keep.
cache=-Xshare:auto
if [ -f "$classes" ]; then
  read -r bytes seconds < "$classes.stamp"
  [ "$(stat -L -c %Y "$own/muster.jar")" = "$seconds" ] || touch -m -d "@$seconds" "$own/muster.jar" 2> /dev/null || true
  # It would crash on a cache that is cut short.
  [ "$(stat -L -c %s "$classes")" != "$bytes" ] || cache=-XX:AOTCache=$classes
fi

# Login nodes often limit the address space, of which glibc would reserve 64 MiB for each thread.
# shellcheck disable=SC3045 # Every sh on Linux has it.
[ "$(ulimit -v)" = unlimited ] || export MALLOC_ARENA_MAX=2
temporary=/tmp
[ -w /tmp ] || temporary=${TMPDIR:-/tmp}

PATH=$given_path
# shellcheck disable=SC2086 # MUSTER_JAVA_OPTS holds several words.
exec "$own/java/bin/java" "@$own/jvm.options" "$cache" "@$role" "-Dmuster.prefix=$prefix" \
  "-Djava.io.tmpdir=$temporary" "-Djava.library.path=$own/native" "-Djna.boot.library.path=$own/native" \
  ${MUSTER_JAVA_OPTS:-} -jar "$own/muster.jar" "$@"
