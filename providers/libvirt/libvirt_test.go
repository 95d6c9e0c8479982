package libvirt

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/providertest"
)

var text = testkit.Text

func settingsFor(uri, domain string) fleet.Settings {
	return fleet.Settings{"uri": text(uri), "domain": text(domain), "timeout": testkit.Duration(time.Minute)}
}

func deviceFor(t *testing.T, uri, domain string) fleet.Device {
	return providertest.Device(t, Kind(), "vm", settingsFor(uri, domain))
}

func open(t *testing.T) providers.Provider {
	p := Kind().New(providers.Env{})
	t.Cleanup(func() { must(t, p.Close()) })
	return p
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantUnknown checks that the read wraps the verdict, which may be nil, and no other.
func wantUnknown(t *testing.T, p providers.Provider, device fleet.Device, verdict error, words string) {
	t.Helper()
	state, err := p.Read(t.Context(), device)
	if state != providers.Unknown || err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("Read = %v, %v; want an error with %q", state, err, words)
	}
	for _, v := range []error{providers.ErrRefused, providers.ErrUnreachable, providers.ErrNoTarget} {
		if errors.Is(err, v) != errors.Is(verdict, v) {
			t.Errorf("Read = %q, want the verdict %v", err, verdict)
		}
	}
}

func wantState(t *testing.T, p providers.Provider, device fleet.Device, want providers.State) {
	t.Helper()
	if got, err := p.Read(t.Context(), device); got != want {
		t.Fatalf("Read = %v, %v; want %v", got, err, want)
	}
}

func listen(t *testing.T) net.Listener {
	dir, err := os.MkdirTemp("", "lv")
	must(t, err)
	listener, err := net.Listen("unix", filepath.Join(dir, "sock"))
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(listener.Close(), os.RemoveAll(dir))) })
	return listener
}

func TestConformance(t *testing.T) {
	daemon := peer.StartLibvirt(t, "test")
	fixture := providertest.Fixture{
		Kind:   Kind(),
		Dead:   settingsFor(daemon.URI+"-missing", "vm"),
		Silent: settingsFor("test:///default?socket="+listen(t).Addr().String(), "vm"),
	}
	for _, name := range []string{"vm", "vm2", "1"} {
		domain := daemon.Define(t, name)
		fixture.Targets = append(fixture.Targets, providertest.Target{
			Settings: settingsFor(daemon.URI, name),
			IsOn:     func(t testing.TB) bool { return daemon.State(t, domain) == "running" },
			SetOn:    func(t testing.TB, on bool) { daemon.SetOn(t, domain, on) },
			LastOperation: func(t testing.TB) fleet.Operation {
				return map[string]fleet.Operation{"running": fleet.PowerOn, "shutdown": fleet.Shutdown, "destroyed": fleet.Cut}[daemon.State(t, domain)]
			},
		})
	}
	providertest.Run(t, fixture)
}

func TestAGuestThatIgnoresAShutdownStaysOnUntilItIsCut(t *testing.T) {
	daemon, p := peer.StartLibvirt(t, "qemu"), open(t)
	domain := daemon.Define(t, "vm")
	// This also finds the usual socket of a session.
	t.Setenv("XDG_RUNTIME_DIR", daemon.RuntimeDir)
	device := deviceFor(t, "qemu:///session", "vm")
	for _, op := range []fleet.Operation{fleet.PowerOn, fleet.Shutdown} {
		must(t, p.Switch(t.Context(), device, op))
		wantState(t, p, device, providers.On)
	}
	must(t, daemon.Client.DomainSuspend(domain))
	wantUnknown(t, p, device, nil, "paused")
	must(t, p.Switch(t.Context(), device, fleet.Cut))
	wantState(t, p, device, providers.Off)
}

func TestOnlyADomainThatIsShutOffHereIsOff(t *testing.T) {
	for s, want := range map[status]providers.State{
		{virt.DomainBlocked, 0}:                                   providers.On,
		{virt.DomainShutdown, 0}:                                  providers.Stopping,
		{virt.DomainShutoff, int32(virt.DomainShutoffSaved)}:      providers.Off,
		{virt.DomainShutoff, int32(virt.DomainShutoffCrashed)}:    providers.Off,
		{virt.DomainShutoff, int32(virt.DomainShutoffMigrated)}:   providers.Unknown,
		{virt.DomainPaused, int32(virt.DomainPausedStartingUp)}:   providers.Starting,
		{virt.DomainPaused, int32(virt.DomainPausedShuttingDown)}: providers.Stopping,
		{virt.DomainPaused, int32(virt.DomainPausedIoerror)}:      providers.Unknown,
		{virt.DomainPmsuspended, 0}:                               providers.Unknown,
		{virt.DomainCrashed, 0}:                                   providers.Unknown,
		{virt.DomainNostate, 0}:                                   providers.Unknown,
	} {
		if got, err := s.power(); got != want || (err != nil) != (want == providers.Unknown) {
			t.Errorf("%+v is %v, %v; want %v", s, got, err, want)
		}
	}
}

func TestATransientDomainIsNotStopped(t *testing.T) {
	daemon, p := peer.StartLibvirt(t, "test"), open(t)
	domain, device := daemon.Define(t, "vm"), deviceFor(t, daemon.URI, "vm")
	daemon.SetOn(t, domain, true)
	must(t, daemon.Client.DomainUndefine(domain))
	for _, op := range []fleet.Operation{fleet.Shutdown, fleet.Cut} {
		if err := p.Switch(t.Context(), device, op); err == nil || !strings.Contains(err.Error(), "transient") {
			t.Errorf("Switch(%s) = %v", op, err)
		}
	}
	wantState(t, p, device, providers.On)
}

func TestFailuresAreSorted(t *testing.T) {
	daemon, p := peer.StartLibvirt(t, "test"), open(t)
	wantUnknown(t, p, deviceFor(t, daemon.URI, "ghost"), providers.ErrNoTarget, `no domain "ghost"`)
	wantUnknown(t, p, deviceFor(t, daemon.URI+"-missing", "vm"), providers.ErrUnreachable, "no such file")
	wantUnknown(t, p, deviceFor(t, "nonsense:///system?socket="+daemon.Socket, "vm"), providers.ErrUnreachable, "no connection driver")
}

func TestSettings(t *testing.T) {
	for attribute, values := range map[string][]string{
		"uri": {
			"", "host", "qemu://host/system", "qemu+tcp://host/system", "qemu+ssh:///system", "qemu+ssh://host", "qemu+ssh://-oX/system",
			"qemu+ssh://a;b@host/system", "qemu+ssh://host/system?no_verify=1", "qemu:///system?socket=here",
			"qemu+ssh://root:" + providertest.Canary + "@host/system",
		},
		"socket": {"", "here"},
		"domain": {""},
	} {
		for _, value := range values {
			settings := testkit.With(settingsFor(defaultURI, "vm"), fleet.Settings{attribute: text(value)})
			_, err := describe(settings)
			if got := testkit.InvalidAttributes(t, Kind(), settings); !slices.Equal(got, []string{attribute}) || strings.Contains(err.Error(), providertest.Canary) {
				t.Errorf("%s = %q: %v", attribute, value, err)
			}
		}
	}
	for uri, want := range map[string]string{
		"qemu+unix:///system/":             "vm on qemu:///system",
		"qemu+ssh://root@KVM1:22/system":   "vm on qemu+ssh://kvm1/system",
		"qemu+ssh://ann@[::1]:222/session": "vm on qemu+ssh://ann@[::1]:222/session",
	} {
		if got := deviceFor(t, uri, "vm").Identity; got != want {
			t.Errorf("%s is %q, want %q", uri, got, want)
		}
	}
}

func TestHostHasOneSpelling(t *testing.T) {
	for _, uri := range []string{"qemu+ssh://root@HOST/system", "qemu+ssh://me@HOST:2222/session"} {
		testkit.WantOneSpelling(t, Kind(), func(host string) fleet.Settings { return settingsFor(strings.Replace(uri, "HOST", host, 1), "vm") })
	}
	for name, settings := range map[string]fleet.Settings{
		"a local daemon":              settingsFor("qemu:///system", "vm"),
		"a name in the domain's":      settingsFor("qemu+ssh://kvm1/system", "kvm1-web"),
		"a name in the user's":        settingsFor("qemu+ssh://kvm1@kvm1/session", "vm"),
		"a name in the scheme":        settingsFor("qemu+ssh://qemu/system", "vm"),
		"a name that may be an alias": testkit.With(settingsFor("qemu+ssh://kvm1/system", "vm"), fleet.Settings{"ssh_config": text("config")}),
	} {
		if host := providertest.Device(t, Kind(), "vm", settings).Host; host != "" {
			t.Errorf("%s has the host %q", name, host)
		}
	}
}
