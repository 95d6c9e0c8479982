package providers

import (
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
)

func TestGoodSettingsHaveNoFault(t *testing.T) {
	p := SettingsParser{Settings: fleet.Settings{"address": {Text: "BMC"}, "timeout": {Duration: time.Minute}}}
	address, isGood := p.Endpoint("address", 623)
	set, unset := p.Duration("timeout", time.Second), p.Duration("max_age", time.Second)
	if address.String() != "bmc:623" || !isGood || set != time.Minute || unset != time.Second || p.Err() != nil {
		t.Errorf("got %v, %t, %v, %v, %v", address, isGood, set, unset, p.Err())
	}
}

func TestEachFaultNamesItsAttribute(t *testing.T) {
	p := SettingsParser{Settings: fleet.Settings{"via_address": {Text: "bmc:0"}, "timeout": {}}}
	_, isGood := p.Endpoint("via_address", 0)
	p.Duration("timeout", time.Second)
	const want = "via_address must have a port from 1 to 65535, or none\ntimeout must be longer than zero, such as \"30s\""
	if err := p.Err(); isGood || err == nil || err.Error() != want {
		t.Errorf("got %t, %v", isGood, err)
	}
}
