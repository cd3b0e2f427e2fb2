# shellcheck shell=bash
# Sourced by every script in ci/: where things are, and a PATH with the project's tools first.

JOBLEDGER_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
JOBLEDGER_CACHE=${JOBLEDGER_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/jobledger}
[[ $JOBLEDGER_CACHE == /* ]] || JOBLEDGER_CACHE=$PWD/$JOBLEDGER_CACHE
PATH=$JOBLEDGER_ROOT/.venv/bin:$JOBLEDGER_CACHE/bin:$PATH:/usr/sbin:/sbin
export JOBLEDGER_ROOT JOBLEDGER_CACHE PATH
# The tests start Python thousands of times, and would compile the source at each.
unset PYTHONDONTWRITEBYTECODE

say() { printf '%s: %s\n' "${0##*/}" "$*" >&2; }

die() {
  say "$@"
  exit 1
}

# Prints the calling script's opening comment, which doubles as its help.
usage() { sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"; }

# Prints why this machine cannot run the embedded cluster, or nothing if it can.
cluster_obstacle() {
  if [[ $(uname -s) != Linux ]]; then
    echo "it needs Linux"
  elif [[ $EUID != 0 ]]; then
    echo "it needs root"
  elif ! command -v apt-get >/dev/null; then
    echo "it needs apt, to fetch its container runtime"
  elif ! unshare --net --mount --pid --cgroup --fork true 2>/dev/null; then
    echo "it needs the right to create namespaces"
  fi
}
