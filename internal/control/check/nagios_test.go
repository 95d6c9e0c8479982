package check_test

import (
	"fmt"
	"net"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
)

func TestNagiosPlugins(t *testing.T) {
	checkTCP, checkDummy := peer.Program(t, "/usr/lib/nagios/plugins/check_tcp"), peer.Program(t, "/usr/lib/nagios/plugins/check_dummy")
	listener, err := net.Listen("tcp", peer.ReserveAddress(t))
	if err != nil {
		t.Fatal(err)
	}
	plugin := func(warningPasses bool, command ...string) fleet.Check {
		return fleet.Check{Kind: fleet.CheckNagios, Command: command, WarningPasses: warningPasses}
	}
	port := plugin(true, checkTCP, "-H", "127.0.0.1", "-p", fmt.Sprint(listener.Addr().(*net.TCPAddr).Port))
	want(t, "", port, "")
	listener.Close()
	want(t, "", port, "Connection refused")
	want(t, "", port, "CRITICAL")
	want(t, "", plugin(true, checkDummy, "1"), "")
	want(t, "", plugin(false, checkDummy, "1", "some load"), "some load")
	want(t, "", plugin(true, checkDummy, "3"), "UNKNOWN")
}
