# shellcheck shell=sh
# The launchers source this for "run". It deals with what they inherited: limits, variables and ignored signals.

# A JVM that cannot start its first threads prints errors of its own and exits with 1, as if the command had failed.
# This uses only the shell's builtins, as there may be no room for a process.
require_headroom() {
  needed=32 limit='' user='' used=0
  [ -r /proc/self/limits ] || return 0
  while read -r _ what soft _; do
    [ "$what" != processes ] || limit=$soft
  done < /proc/self/limits
  while read -r label real _; do
    [ "$label" != Uid: ] || user=$real
  done < /proc/self/status
  # The limit does not bind root.
  case $user:$limit in 0:* | *: | *:unlimited) return 0 ;; esac
  # As a rule even all the machine's threads would fit, and the user's need not be counted.
  read -r _ _ _ threads _ < /proc/loadavg || return 0
  [ $((${threads#*/} + needed)) -gt "$limit" ] || return 0

  shell_options=$-
  set +f
  for thread in /proc/[0-9]*/task/*; do
    # shellcheck disable=SC3067 # Every sh on Linux has it.
    [ ! -O "$thread" ] || used=$((used + 1))
  done
  case $shell_options in *f*) set -f ;; esac
  [ $((used + needed)) -gt "$limit" ] || return 0
  echo "muster: run needs room for $needed threads, but \`ulimit -u\` is $limit, and this user has $used. Raise it." >&2
  exit 125
}

# The command is to inherit what the launcher did, but a shell and the JVM change some of it.
hand_over_inheritance() {
  # The shell drops variables such as bash's exported functions. The kernel has the original, and limits a value's size.
  # It limits their sum too, so a huge environment is passed on as the shell has it.
  if encoded=$(base64 -w 65536 "/proc/$$/environ" 2> /dev/null) && [ ${#encoded} -lt 900000 ]; then
    parts=0
    for part in $encoded; do
      export "_MUSTER_ENVIRON_$parts=$part"
      parts=$((parts + 1))
    done
    export "_MUSTER_ENVIRON_PARTS=$parts"
  fi
  # Bash ignores QUIT for itself, so a child is asked.
  _MUSTER_IGNORED_SIGNALS=$(sed -n 's/^SigIgn:[[:space:]]*//p' /proc/self/status 2> /dev/null) || true
  # shellcheck disable=SC3045 # Every sh on Linux has it.
  _MUSTER_OPEN_FILES=$(ulimit -S -n) || true
  export _MUSTER_IGNORED_SIGNALS _MUSTER_OPEN_FILES
}
