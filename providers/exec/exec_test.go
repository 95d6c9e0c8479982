package exec_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/exec"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/providertest"
)

func script(text string) *fleet.Setting { return testkit.TextList("sh", "-c", text) }

func env(name, value string) *fleet.Setting {
	return &fleet.Setting{SecretMap: map[string]fleet.Secret{name: fleet.NewSecret(value)}}
}

// running returns settings in which every command is the same script.
func running(text string) fleet.Settings {
	return fleet.Settings{"status": script(text), "on": script(text), "off": script(text), "off_codes": testkit.IntList(3, 4)}
}

func open(t *testing.T, settings fleet.Settings) (providers.Provider, fleet.Device) {
	return exec.Kind().Open(providers.Env{Dir: t.TempDir()}), providertest.Device(t, exec.Kind(), "n1", settings)
}

func TestConformance(t *testing.T) { providertest.Run(t, fixtureIn(t.TempDir())) }

func fixtureIn(dir string) providertest.Fixture {
	fixture := providertest.Fixture{
		Kind:      exec.Kind(),
		Env:       providers.Env{Dir: dir},
		Anonymous: true,
		Dead: testkit.With(running(`echo "no route with $PASSWORD, $(cat)" >&2; exit 1`), fleet.Settings{
			"env":   env("PASSWORD", providertest.Canary),
			"stdin": testkit.Secret("token-on-stdin"),
		}),
		Silent:  testkit.With(running("sleep 600"), fleet.Settings{"timeout": testkit.Duration(time.Minute)}),
		Local:   running("./missing"),
		Secrets: []string{"token-on-stdin"},
	}
	// The first has no cut, which must then be refused.
	for i, cut := range []*fleet.Setting{nil, script(`printf cut >$NODE.last; rm $NODE`)} {
		file := filepath.Join(dir, providertest.NodeName(i))
		fixture.Targets = append(fixture.Targets, providertest.Target{
			Settings: testkit.With(running(`test -e $NODE || exit 3`), fleet.Settings{
				"env": env("NODE", providertest.NodeName(i)),
				"on":  script(`printf on >$NODE.last; touch $NODE`),
				"off": script(`printf shutdown >$NODE.last; rm $NODE`),
				"cut": cut,
			}),
			IsOn: func(testing.TB) bool {
				_, err := os.Stat(file)
				return err == nil
			},
			SetOn: func(t testing.TB, on bool) {
				err := os.RemoveAll(file)
				if on {
					err = os.WriteFile(file, nil, 0o600)
				}
				if err != nil {
					t.Fatal(err)
				}
			},
			LastOperation: func(testing.TB) fleet.Operation {
				last, _ := os.ReadFile(file + ".last")
				return fleet.Operation(last)
			},
		})
	}
	return fixture
}

func TestOnlyTheExitCodeTellsTheState(t *testing.T) {
	for name, tc := range map[string]struct {
		status string
		want   providers.State
	}{
		"0 is on whatever it prints":              {"echo off", providers.On},
		"an off code is off whatever it prints":   {"echo on; exit 4", providers.Off},
		"an error message holding on is unknown":  {"echo connection lost; echo on >&2; exit 2", providers.Unknown},
		"a crash is unknown":                      {"echo off; exit 1", providers.Unknown},
		"a signal is not the code of that number": {"ulimit -c 0; kill -ILL $$", providers.Unknown},
		"a lost connection is unknown":            {"exit 255", providers.Unknown},
	} {
		p, device := open(t, running(tc.status))
		if got, err := p.Read(t.Context(), device); got != tc.want {
			t.Errorf("%s: Read = %v, %v", name, got, err)
		}
	}
}

func TestSSHExiting255LeavesItToPollingAndKeepsTheCause(t *testing.T) {
	p, device := open(t, running("echo Connection closed by remote host >&2; exit 255"))
	for _, op := range device.Operations {
		err := p.Switch(t.Context(), device, op)
		if !errors.Is(err, providers.ErrUnconfirmed) || !strings.Contains(err.Error(), "Connection closed") {
			t.Errorf("Switch(%s) = %v, want ErrUnconfirmed with the cause", op, err)
		}
	}
}

func TestAnyOtherCodeFailsTheCommand(t *testing.T) {
	p, device := open(t, running("echo outlet locked >&2; exit 3"))
	err := p.Switch(t.Context(), device, fleet.Shutdown)
	if want := "the off command failed: sh exited with code 3: outlet locked"; err == nil || err.Error() != want {
		t.Errorf("Switch = %v, want %q", err, want)
	}
}

func TestTimeoutBoundsStatusAlone(t *testing.T) {
	p, device := open(t, testkit.With(running("sleep 0.1"), fleet.Settings{
		"status":  script("sleep 600 || exit 3"),
		"timeout": testkit.Duration(10 * time.Millisecond),
	}))
	if state, err := p.Read(t.Context(), device); err == nil || !strings.Contains(err.Error(), "timeout of 10ms") {
		t.Errorf("Read = %v, %v; want an error that names the timeout", state, err)
	}
	if err := p.Switch(t.Context(), device, fleet.PowerOn); err != nil {
		t.Errorf("Switch = %v", err)
	}
}

func TestHundredsOfScriptsRunAtOnce(t *testing.T) {
	// No script ends until all have begun, so any that had to queue would time the rest out.
	const scripts = 300
	p, device := open(t, running(`echo >>begun; until [ $(wc -c <begun) -ge 300 ]; do sleep 1; done`))
	var reads sync.WaitGroup
	for range scripts {
		reads.Go(func() {
			if _, err := p.Read(t.Context(), device); err != nil {
				t.Error(err)
			}
		})
	}
	reads.Wait()
}

func TestBadSettings(t *testing.T) {
	for name, change := range map[string]fleet.Settings{
		"no off_codes":       {"off_codes": nil},
		"empty off_codes":    {"off_codes": testkit.IntList()},
		"0 in off_codes":     {"off_codes": testkit.IntList(3, 0)},
		"256 in off_codes":   {"off_codes": testkit.IntList(256)},
		"-1 in off_codes":    {"off_codes": testkit.IntList(-1)},
		"an empty list":      {"cut": testkit.TextList()},
		"an empty program":   {"on": testkit.TextList("", "x")},
		"NUL in an argument": {"status": testkit.TextList("x", "\x00")},
		"= in a name":        {"env": env("A=B", "c")},
		"no time":            {"timeout": testkit.Duration(0)},
	} {
		got := testkit.InvalidAttributes(t, exec.Kind(), testkit.With(running("true"), change))
		for attribute := range change {
			if !slices.Equal(got, []string{attribute}) {
				t.Errorf("%s: faults in %v, want %s", name, got, attribute)
			}
		}
	}
}
