# The outlets behind snmpd, over its pass_persist protocol, in the PDU's directory.
# The last line of state/OID is "TYPE VALUE": appending is atomic, and rewriting is not.
# control/OID=VALUE holds what that write means: "COMMAND OUTLET STATE_OID STATE".

while read -r verb; do
	case $verb in
	PING) echo PONG ;;
	get | getnext)
		read -r oid
		type=missing
		if [ "$verb" = get ] && [ -e "state/$oid" ]; then
			while IFS= read -r line; do last=$line; done <"state/$oid"
			type=${last%% *}
		fi
		if [ "$type" = missing ]; then
			echo NONE
		else
			printf '%s\n%s\n%s\n' "$oid" "$type" "${last#* }"
		fi
		;;
	set)
		read -r oid
		read -r type value
		if [ "$type" != integer ]; then
			echo wrong-type
		elif [ -e "control/$oid=$value" ]; then
			read -r command outlet state_oid state <"control/$oid=$value"
			echo "$(date +%s%N) $command $outlet" >>commands
			echo "integer $state" >>"state/$state_oid"
			echo DONE
		else
			echo not-writable
		fi
		;;
	esac
done
