# Runs one nodeinstall command, detached from SSH, and clears its files away even if the desk never returns.

exec >/dev/null
program=$installed
[ ! -e "$inbox/nodeinstall" ] || program=$inbox/nodeinstall
if [ "$program" != "$installed" ] && [ ! -x "$program" ] && install -m 700 "$program" "$exec_copy"; then
	program=$exec_copy
fi
"$program" "$@" >"$job/output" &
pid=$!

# The desk asks for a signal by creating a file, so that asking early or twice is safe.
forward_signals() {
	while kill -0 "$pid"; do
		if [ -e "$job/TERM" ]; then
			# Once only: a second one would kill nodeinstall before it has tidied up.
			kill -TERM "$pid"
			return
		fi
		# Repeated, as nodeinstall ignores it until it has set its handler.
		[ ! -e "$job/USR1" ] || kill -USR1 "$pid"
		sleep 0.5
	done
}
forward_signals 2>/dev/null 8>&- 9>&- &
forwarder=$!

wait "$pid"
code=$?
kill "$forwarder" 2>/dev/null
rm -rf "$inbox" "$exec_copy" "$job/kit"
echo "$code" >"$job/exit"
