# shellcheck shell=sh
# The launchers source this for "run". Its command is to inherit what they did, but a shell and the JVM change some of it.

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
