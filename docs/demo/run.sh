#!/bin/sh
# Runs hello.pbs. "make demo" calls this inside a sandbox.
set -eu
cp "$(dirname "$0")/hello.pbs" "$PURSER_SANDBOX"
cd "$PURSER_SANDBOX"

show() { printf '\n$ %s\n' "$*"; "$@"; }
until_state() {
	tries=600
	until qstat -f 0 | grep -q "job_state = [$1]"; do
		[ $((tries -= 1)) -gt 0 ] || { qstat -s 0; exit 1; }
		sleep 0.05
	done
}

show cat hello.pbs
show qsub hello.pbs
until_state RC
show qstat -n
until_state C
show qstat
show cat hello.o0
show purser audit
