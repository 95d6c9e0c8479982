package check_test

import (
	"errors"
	"net"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/control/check"
)

func TestWhichFailuresSayNothingOfTheNode(t *testing.T) {
	script := func(kind fleet.CheckKind, text string) fleet.Check {
		return fleet.Check{Kind: kind, Command: []string{"sh", "-c", text}}
	}
	closed := listen(t, func(net.Conn) {})
	closed.Close()
	address, lost := closed.Addr().String(), fleet.LostSecret("the file is missing")
	for cannotRun, checks := range map[bool][]fleet.Check{
		true: {
			{Kind: fleet.CheckExec, Command: []string{"./missing"}},
			script(fleet.CheckExec, "./missing"), script(fleet.CheckExec, "/dev/null"), script(fleet.CheckExec, "kill -KILL $$"),
			script(fleet.CheckNagios, "exit 3"), script(fleet.CheckNagios, "exit 4"), script(fleet.CheckNagios, "exit 255"),
			{Kind: fleet.CheckHTTP, URL: fleet.NewSecret("https://" + address), CAFile: "missing.pem"},
			{Kind: fleet.CheckHTTP, URL: lost},
			{Kind: fleet.CheckExec, Command: []string{"true"}, Stdin: lost},
			{Kind: fleet.CheckNagios, Command: []string{"true"}, Env: map[string]fleet.Secret{"A": lost}},
		},
		false: {
			script(fleet.CheckExec, "exit 1"), script(fleet.CheckExec, "exit 3"), script(fleet.CheckExec, "exit 255"),
			script(fleet.CheckNagios, "exit 1"), script(fleet.CheckNagios, "exit 2"),
			{Kind: fleet.CheckExec, Command: []string{"sleep", "600"}, Timeout: time.Second},
			{Kind: fleet.CheckTCP, Address: address}, httpCheck("http://" + address),
		},
	} {
		for _, c := range checks {
			if err := check.Run(t.Context(), t.TempDir(), c); err == nil || errors.Is(err, check.ErrCannotRun) != cannotRun {
				t.Errorf("%s %v: got %v, want ErrCannotRun to be %t", c.Kind, c.Command, err, cannotRun)
			}
		}
	}
}
