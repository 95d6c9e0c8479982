package exec_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/exec"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/providertest"
)

func via(config string) fleet.Settings {
	return fleet.Settings{"via": testkit.Text("head"), "ssh_config": testkit.Text(config)}
}

func TestConformanceOverSSH(t *testing.T) {
	t.Parallel()
	sshd, dir := peer.StartSSHD(t), t.TempDir()
	fixture := fixtureIn(dir)
	for i := range fixture.Targets {
		// A remote command does not begin in the configuration's directory.
		changes := testkit.With(via(sshd.Config), fleet.Settings{"env": env("NODE", filepath.Join(dir, providertest.NodeName(i)))})
		fixture.Targets[i].Settings = testkit.With(fixture.Targets[i].Settings, changes)
	}
	fixture.Refused = testkit.With(fixture.Targets[0].Settings, via(sshd.WrongKeyConfig))
	fixture.Dead = testkit.With(fixture.Dead, via(sshd.Config))
	fixture.Silent = testkit.With(fixture.Silent, testkit.With(via(sshd.Config), fleet.Settings{"status": script("sleep 5"), "on": script("sleep 5")}))
	providertest.Run(t, fixture)
}

func TestArgumentsVariablesAndInputArriveAsText(t *testing.T) {
	t.Parallel()
	sshd, out := peer.StartSSHD(t), filepath.Join(t.TempDir(), "out")
	hostile := []string{"", "a b", `$(touch x); 'q' "d" \ * ~ #`, "two\nlines\n", "-o", "A=b", "`id`|&<>!"}
	all := strings.Join(hostile, "|")
	p, device := open(t, testkit.With(via(sshd.Config), fleet.Settings{
		"on":  testkit.TextList(slices.Concat([]string{"sh", "-c", `{ printf '%s|' "$@" "$SECRET"; cat; cat /proc/$PPID/cmdline; } >"$0"`, out}, hostile)...),
		"env": env("SECRET", providertest.Canary+all), "stdin": testkit.Secret(all),
	}))
	if err := p.Switch(t.Context(), device, fleet.PowerOn); err != nil {
		t.Fatal(err)
	}
	got, err := os.ReadFile(out)
	if err != nil || !strings.HasPrefix(string(got), all+"|"+providertest.Canary+all+"|"+all) || strings.Count(string(got), providertest.Canary) != 1 {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWhatExitCode255Means(t *testing.T) {
	t.Parallel()
	sshd := peer.StartSSHD(t)
	for name, c := range map[string]struct {
		changes fleet.Settings
		want    error
	}{
		"the host goes down under the command": {via(sshd.Config), providers.ErrUnconfirmed},
		"the login is refused":                 {via(sshd.WrongKeyConfig), providers.ErrRefused},
		"the host's key is not known":          {via(sshd.NoHostKeyConfig), providers.ErrUnreachable},
		"nothing listens": {
			testkit.With(via(sshd.Config), fleet.Settings{"via_address": testkit.Text("127.0.0.1:1")}), providers.ErrUnreachable,
		},
	} {
		// The shell's parent is the server's end of the connection.
		p, device := open(t, testkit.With(c.changes, fleet.Settings{"off": testkit.TextList("exec", "sh", "-c", "kill -KILL $PPID")}))
		err := p.Switch(t.Context(), device, fleet.Shutdown)
		if !errors.Is(err, c.want) || errors.Is(err, providers.ErrUnconfirmed) != errors.Is(c.want, providers.ErrUnconfirmed) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestFaultyVia(t *testing.T) {
	for attribute, changes := range map[string]fleet.Settings{
		"via":         {"via": testkit.Text("-oProxyCommand=x")},
		"via_user":    {"via_user": testkit.Text("a;b")},
		"via_address": {"via_address": testkit.Text("head:0")},
		"off_codes":   {"off_codes": testkit.IntList(255)},
		"env":         {"env": env("A-B", "")},
	} {
		if got := testkit.InvalidAttributes(t, exec.Kind(), testkit.With(testkit.With(running("true"), via("config")), changes)); !slices.Equal(got, []string{attribute}) {
			t.Errorf("got faults in %q, want %s", got, attribute)
		}
	}
}
