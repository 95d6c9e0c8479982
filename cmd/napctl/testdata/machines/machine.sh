# A rack of pretend machines for exec blocks: sh machine.sh VERB NAME.
# Tests steer a machine with empty files, and read what was done to it in "log".
#
#   NAME.on       it has power
#   NAME.hold     "on" and "off" do not return until this file is gone
#   NAME.broken   "on" and "off" fail
#   NAME.garbled  "status" prints an error, and exits with a code that means nothing
#   NAME.unready  it fails the ready check
#   NAME.busy     it fails the idle check
#   NAME.after    a script to run once it has been switched
verb=$1 name=$2

case $verb in
status)
	echo "$verb $name" >>probes
	if [ -e "$name.garbled" ]; then
		echo "on" && echo "connection refused: power is on standby" >&2
		exit 1
	fi
	[ -e "$name.on" ] || exit 3
	;;
ready)
	echo "$verb $name" >>probes
	[ ! -e "$name.unready" ]
	;;
idle)
	[ ! -e "$name.busy" ] || { echo "a job is running" >&2 && exit 1; }
	;;
on | off)
	echo "begin $verb $name" >>log
	while [ -e "$name.hold" ]; do sleep 0.02; done
	[ ! -e "$name.broken" ] || { echo "the relay is stuck" >&2 && exit 1; }
	[ ! -e "$name.after" ] || . "./$name.after"
	if [ "$verb" = on ]; then : >"$name.on"; else rm -f "$name.on"; fi
	echo "end $verb $name" >>log
	;;
esac
