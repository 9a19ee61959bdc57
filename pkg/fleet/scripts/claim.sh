# Takes the node for one job, and holds it while the desk copies.
#
# Only the holder of the node's lock (9) may delete another job's files. The job's own lock (8) is held for as long
# as the job runs or may yet start. The runner inherits both, so neither is free in between, and the kernel frees
# them however the job ends.

for tool in flock setsid timeout; do
	command -v "$tool" >/dev/null || { echo "$tool is missing; install util-linux and coreutils" >&2; exit 1; }
done

report_running_job() {
	other_id=$(cat "$jobs/current" 2>/dev/null) || return
	other=$jobs/job-$other_id
	[ -e "$other/started" ] && [ ! -e "$other/exit" ] || return
	! flock -n -s "$other/lock" true || return
	state=running
	if [ -e "$other/TERM" ] || [ -e "$other/USR1" ]; then state=stopping; fi
	echo "$id busy $other_id $state $(cat "$other/description")"
}

# Login scripts may have printed half a line.
echo
mkdir -p -m 700 "$jobs" || exit
exec 9>>"$jobs/lock"
if ! flock -n 9; then
	report_running_job && exit
	# The holder may be on its way out.
	flock -w 2 9 || { echo "$id locked"; exit; }
fi

# Clear what a crash left, and keep the output of the last ten jobs.
rm -rf "${inboxes:?}"* "$exec_copy" "$jobs"/job-*/kit
ls -dt "$jobs"/job-* 2>/dev/null | tail -n +10 | while read -r old; do rm -rf "$old"; done

trap 'rm -rf "$inbox" "$job/kit"' EXIT
trap 'exit 1' HUP INT PIPE TERM
mkdir -m 700 "$job" "$job/kit" || exit
# A reset needs no inbox, so it works on a full disk.
[ -z "$needs_inbox" ] || mkdir -m 700 "$inbox" || exit
exec 8>"$job/lock"
flock 8 || exit
touch "$job/log" || exit
printf '%s\n' "$runner" >"$job/run" || exit
echo "$description" >"$job/description" || exit
echo "$id" >"$jobs/current" || exit

echo "$id machine $(uname -m)"
[ ! -r /etc/os-release ] || (. /etc/os-release && echo "$id os $ID-${VERSION_ID:-}")
[ ! -x "$installed" ] || echo "$id installer $(sha256sum <"$installed")"
echo "$id blobs $(ls "$blobs" 2>/dev/null | tr '\n' ' ')"
echo "$id ready"

# The desk says "wait" every few seconds, as a node may not notice for hours that a connection is dead.
word=wait
while [ "$word" = wait ]; do
	word=$(timeout "$silence" sh -c 'read -r word && echo "$word"')
done
[ "$word" = start ] || exit 0

# A scope of its own saves the job where logind kills a user's processes at logout.
scope='systemd-run --scope --quiet'
$scope true >/dev/null 2>&1 || scope=
touch "$job/started" || exit
trap - EXIT
# This returns when the runner closes its output, by which time it has left this session.
: "$(setsid $scope sh "$job/run" </dev/null 2>>"$job/log" &)"
