#!/usr/bin/env bash
# Writes a base image's files as a tar stream, made of this machine's own, so that the tests pull nothing.
# Usage: base-image.sh runtime | trainer
#        base-image.sh build JDK MAVEN_HOME
set -euo pipefail

extra=$(mktemp -d)
trap 'rm -r "$extra"' EXIT
mkdir -m 1777 "$extra/tmp"

libraries_of() {
  ldd "$@" | grep -o '[[:space:]]/[^ ]*' | tr -d '[:blank:]'
}

# Only glibc, as in the default runtime image.
mapfile -t files < <(libraries_of /bin/sh | grep -E '/(ld-|libc\.)')
glibc=$(dirname "$(libraries_of /bin/sh | grep '/libc\.')")
files+=("$glibc"/lib{m.so.6,dl.so.2,pthread.so.0,rt.so.1,util.so.1,resolv.so.2})

add_programs() {
  local programs
  mapfile -t programs < <(echo /bin/sh && type -P "$@")
  mapfile -t -O "${#files[@]}" files < <(libraries_of "${programs[@]}")
  files+=("${programs[@]}")
}

if [[ $1 == trainer ]]; then
  # What the manual says that muster run needs.
  add_programs base64 cat readlink sed stat touch
elif [[ $1 == build ]]; then
  add_programs cat chmod cksum cp dirname expr find gzip ls mkdir readlink rm sed stat touch tr uname xargs
  files+=("$2" "$3"/{bin,boot,lib,conf/logging})
  cat > "$extra/settings.xml" << 'END'
<settings>
  <localRepository>/repository</localRepository>
  <mirrors>
    <mirror>
      <id>loopback</id>
      <mirrorOf>*</mirrorOf>
      <url>http://127.0.0.1:${mirror.port}/</url>
    </mirror>
  </mirrors>
</settings>
END
fi

printf '%s\n' "${files[@]#/}" | sort -u |
  tar --create --dereference --hard-dereference --exclude=src.zip --exclude='classes_*.jsa' \
    --directory=/ --files-from=- --directory="$extra" tmp ${2:+settings.xml}
