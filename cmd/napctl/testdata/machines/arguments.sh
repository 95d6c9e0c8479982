# Records its own arguments and, where there is a /proc, those of every process
# in this directory: napctl, and whatever napctl is running.
echo "$0 $*" >>arguments
for process in /proc/[0-9]*; do
	if [ "$process/cwd" -ef . ]; then
		echo "$(tr '\0' ' ' <"$process/cmdline")" >>arguments
	fi
done 2>/dev/null
exit 0
