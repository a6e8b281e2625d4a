# Completion for purser and its commands. Options come from each one's --help.

_purser_jobs() { PURSER_TIMEOUT=0 purser qstat 2>/dev/null | awk 'NR > 2 && $5 != "C" {sub(/\..*/, "", $1); print $1}'; }
_purser_queues() { PURSER_TIMEOUT=0 purser qmgr -c 'list queue' 2>/dev/null | awk '/^Queue / {print $2}'; }
_purser_nodes() { PURSER_TIMEOUT=0 purser pbsnodes -l all 2>/dev/null | awk '{print $1}'; }
# Only the usage lines and the lists of options count, because the prose names the options of other commands too.
_purser_options() {
	purser "$@" --help | sed -n -e '1,/^$/p' -e '/^  -/{s/^  //;s/  .*//;p;}' |
		grep -oE '(^|[][ |,])--?[A-Za-z][a-z-]*' | tr -d '][ |,' | sort -u
}

_purser() {
	local word=${COMP_WORDS[COMP_CWORD]} last=${COMP_WORDS[COMP_CWORD - 1]} command=${COMP_WORDS[0]##*/} words=
	if [[ $command == purser ]] && ((COMP_CWORD == 1)); then
		words="--server --agent --help $(purser --help | awk '/^  [a-z]/ {print $1}')"
	else
		[[ $command == purser ]] && command=${COMP_WORDS[1]}
		case $command:$last:$word in
		*:*:-*) words=$(_purser_options "$command" 2>/dev/null) ;;
		qsub:-q:* | qselect:-q:* | qmove:*qmove:* | qenable:* | qdisable:* | qstart:* | qstop:*) words=$(_purser_queues) ;;
		heads:heads:*) words='remove rotate recover' ;;
		web:web:*) words='token tokens revoke url certificate' ;;
		ban:* | qdel:-u:*) words=$(compgen -u -- "$word") ;;
		config:config:*) words='diff apply history pull publish rollback' ;;
		hook:hook:*) words='check test list store' ;;
		hook:--event:*) words='admit priority node_filter node_score before_run job_setup job_cleanup job_end periodic node_health' ;;
		hook:--node:*) words=$(_purser_nodes) ;;
		pbsnodes:* | checknode:* | reboot:* | setres:* | retry:--node:*) words=$(_purser_nodes) ;;
		qstat:* | qdel:* | qhold:* | qrls:* | qalter:* | qmove:* | qsig:* | qrun:* | qorder:* | tracejob:* | checkjob:* | showstart:* | why:* | \
			qrerun:* | qmsg:* | wait:* | retry:* | canceljob:* | sethold:* | releasehold:*)
			words=$(_purser_jobs) ;;
		esac
	fi
	local candidate
	COMPREPLY=()
	while read -r candidate; do
		[[ -n $candidate && $candidate == "$word"* ]] && COMPREPLY+=("$candidate")
	done <<<"${words// /$'\n'}"
	return 0
}

# This file is also loaded under the name of each command that is Purser's on this host.
complete -o default -F _purser purser "${BASH_SOURCE[0]##*/}"
