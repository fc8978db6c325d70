#!/usr/bin/env bash
# The start of the script that follows a page. It does what a reader does without being told.
set -Eo pipefail
ip link set lo up

# A command that fails ends the page, unless it only lost its pipe to one such as head.
failed() {
  (($1 == 141)) || { echo "FAILED with status $1: $2" >&2 && exit 1; }
}
trap 'failed $? "$BASH_COMMAND"' ERR

# exits GOT WANTED... checks a status that the page states.
exits() {
  [[ " ${*:2} " == *" $1 "* ]] || { echo "FAILED with status $1, where the page says ${*:2}" >&2 && exit 1; }
}

# listening waits for the server that was last put in the background.
listening() {
  until [[ $(ss -Hltnp) == *"pid=$!,"* ]]; do
    [[ -d /proc/$! ]] || { echo "FAILED to start the simulator" >&2 && exit 1; }
    sleep 0.1
  done
}

# kill also waits, so that the next line finds the port free.
kill() {
  builtin kill "$@" || return
  for job in "$@"; do
    [[ $job == -* ]] || wait "$job" 2>/dev/null || true
  done
}
