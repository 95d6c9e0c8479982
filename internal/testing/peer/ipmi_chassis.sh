# The chassis behind ipmi_sim. It is sourced in the BMC's directory with
# "get ITEM..." or "set ITEM VALUE", so that a read costs one process.
# The last line of "power" is the state: appending is atomic, and rewriting is not.

record() { echo "$(date +%s%N) $1" >>commands; }

case "$*" in
"get power")
	while read -r line; do state=$line; done <power
	echo "power:$state"
	;;
"set power 1")
	record on
	echo 1 >>power
	;;
"set power 0")
	record cut
	echo 0 >>power
	;;
"set shutdown 1")
	record shutdown
	read -r delay <shutdown_delay
	case $delay in
	never) ;;
	0) echo 0 >>power ;;
	# A system that is shutting down already does not do it a second time.
	*) (mkdir stopping && { sleep "$delay"; echo 0 >>power; rmdir stopping; }) >/dev/null 2>&1 & ;;
	esac
	;;
set*) record "$2" ;;
esac
