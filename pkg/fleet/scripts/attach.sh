# Prints a job's log from a given line until the job ends, and then its exit code and output.
# The job does not depend on this script, which may be cut off and run again at any point.

echo
echo "$id attached"
if [ -d "$job" ]; then
	[ -z "$signal" ] || touch "$job/$signal"
	flock -s "$job/lock" true >/dev/null 2>&1 &
	waiter=$!
	tail -n "+$first_line" -f -s 0.2 --pid="$waiter" "$job/log"
	wait "$waiter" || exit
fi

# The job is over. These are still here if it was killed, or if the node restarted.
rm -rf "$inbox" "$job/kit"
echo
echo "$id exit $(cat "$job/exit" 2>/dev/null)"
cat "$job/output" 2>/dev/null
echo
echo "$id end"
