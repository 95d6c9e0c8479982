package libvirt

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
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

const secretElement = "<description>" + providertest.Canary + "</description>"

func hostFor(t *testing.T, settings fleet.Settings) fleet.Device {
	return providertest.HypervisorDevice(t, Kind(), "host", settings)
}

func wantError(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), providertest.Canary) {
		t.Errorf("the error is %v; want one with %q and no secret", err, words)
	}
}

func wantGuest(t *testing.T, daemon *peer.Libvirt, name, want string) {
	t.Helper()
	if got := daemon.Guest(t, name); got != want {
		t.Errorf("%s is %s, want %s", name, got, want)
	}
}

func guestsOf(t *testing.T, p provider, host fleet.Device) map[string]providers.Guest {
	t.Helper()
	guests, err := p.Guests(t.Context(), host)
	must(t, err)
	byName := map[string]providers.Guest{}
	for _, g := range guests {
		byName[g.Name] = g
	}
	return byName
}

func TestStartGuest(t *testing.T) {
	daemon, p := peer.StartLibvirt(t, "test"), open(t).(provider)
	host := hostFor(t, daemon.HypervisorSettings())
	start := func(definition string) error {
		return p.StartGuest(t.Context(), host, "vm", fleet.NewSecret(definition))
	}
	good := daemon.Definition("vm", secretElement)
	for _, name := range []string{
		"<name>" + providertest.Canary + "</name>", "", "<name>other</name><name>vm</name>", "<name>vm<b>2</b></name>",
		`<name xmlns="x">vm</name>`, "<name>vm</" + providertest.Canary + ">",
	} {
		wantError(t, start(strings.Replace(good, "<name>vm</name>", name, 1)), `one <name> is "vm"`)
	}
	wantError(t, start(daemon.Definition("vm", "<on_crash>"+providertest.Canary+"</on_crash>")), "is rejected")
	if err := start(""); !errors.Is(err, providers.ErrNoTarget) {
		t.Errorf("with no definition, StartGuest = %v", err)
	}
	if guests := guestsOf(t, p, host); len(guests) != 1 {
		t.Errorf("the host has %v, want only the driver's own", guests)
	}

	must(t, start(good))
	for _, definition := range []string{"", daemon.Definition("vm", "<vcpu>2</vcpu>")} {
		must(t, p.ShutDownGuest(t.Context(), host, "vm"))
		domain, err := daemon.Client.DomainLookupByName("vm")
		must(t, err)
		if daemon.State(t, domain) != "shutdown" {
			t.Errorf("the guest is %s", daemon.State(t, domain))
		}
		must(t, start(definition))
		if g := guestsOf(t, p, host)["vm"]; !g.Running || g.CPUs != 1000 {
			t.Errorf("the guest is %+v, want it running as it was first defined", g)
		}
	}
}

func TestAPausedOrTransientGuestIsLeftAlone(t *testing.T) {
	daemon, p := peer.StartLibvirt(t, "test"), open(t).(provider)
	host, domain := hostFor(t, daemon.HypervisorSettings()), daemon.Run(t, "vm")
	must(t, daemon.Client.DomainUndefine(domain))
	wantError(t, p.ShutDownGuest(t.Context(), host, "vm"), "transient")
	must(t, daemon.Client.DomainSuspend(domain))
	wantError(t, p.StartGuest(t.Context(), host, "vm", fleet.Secret{}), "already active")
	wantError(t, p.Migrate(t.Context(), host, host, "vm"), "not running")
	wantGuest(t, daemon, "vm", "paused transient")
}

func TestNoActiveDomainIsLeftOut(t *testing.T) {
	daemon, p := peer.StartLibvirt(t, "test"), open(t).(provider)
	daemon.Run(t, "vm")
	for _, code := range []virt.ErrorNumber{virt.ErrAccessDenied, virt.ErrNoDomain} {
		host := relay(t, daemon, answers{procStats: always(success(0)), procXML: always(refusal(code))})
		if g := guestsOf(t, p, host)["vm"]; !g.Active {
			t.Errorf("with no statistics and %v, the guest is %+v", code, g)
		}
	}
	for _, procedure := range []uint32{procStats, procXML} {
		host := relay(t, daemon, answers{procedure: always(refusal(virt.ErrInternalError))})
		if guests, err := p.Guests(t.Context(), host); err == nil || guests != nil {
			t.Errorf("when procedure %d fails, Guests = %v, %v", procedure, guests, err)
		}
	}
}

func TestStatisticsOfAGuestWithANetwork(t *testing.T) {
	record := virt.DomainStatsRecord{Dom: virt.Domain{Name: "vm", ID: 3}}
	for field, n := range map[string]uint64{
		"state.state": 1, "cpu.time": 5e9, "vcpu.current": 2, "vcpu.maximum": 4, "balloon.maximum": 2048, "balloon.current": 1024, "balloon.rss": 512,
		"net.count": 2, "net.0.rx.bytes": 1, "net.0.tx.bytes": 20, "net.1.rx.bytes": 300, "net.1.tx.bytes": 4000, "net.0.rx.pkts": 7,
	} {
		record.Params = append(record.Params, virt.TypedParam{Field: field, Value: *virt.NewTypedParamValueUllong(n)})
	}
	want := providers.Guest{Name: "vm", Active: true, Running: true, CPUs: 2000, MemoryBytes: 2 << 20, UsedMemoryBytes: 512 << 10, CPUTime: 5 * time.Second, NetworkBytes: 4321}
	if got := guestOf(record); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestQuota(t *testing.T) {
	daemon, p := peer.StartLibvirt(t, "test"), open(t).(provider)
	requests := make(chan string, 2)
	host := relay(t, daemon, answers{procSetScheduler: func(args []byte) reply {
		// One parameter, which is a long long, and then the flags.
		_, rest, found := bytes.Cut(args, slices.Concat(words(1, 12), []byte("global_quota"), words(3)))
		if !found {
			return refusal(virt.ErrInvalidArg)
		}
		requests <- fmt.Sprint(int64(binary.BigEndian.Uint64(rest)), map[byte]string{1: " live", 2: " saved"}[rest[11]])
		return success()
	}})
	daemon.Run(t, "plain")
	must(t, daemon.Client.DomainUndefine(daemon.Run(t, "transient", "<cputune><global_quota>-1</global_quota></cputune>")))
	tuned := daemon.Run(t, "tuned", "<cputune><global_period>50000</global_period><global_quota>75000</global_quota></cputune>")
	daemon.Define(t, "tuned", fmt.Sprintf("<uuid>%x</uuid><cputune><global_period>1000000</global_period></cputune>", tuned.UUID[:]))
	for _, c := range []struct {
		name          string
		before, quota int64
		want          string
	}{
		{"plain", 0, 2500, "250000 live;250000 saved;"},
		{"plain", 0, 10, "1000 live;1000 saved;"},
		{"plain", 0, 0, "-1 live;-1 saved;"},
		{"plain", 0, 9, ""},
		{"plain", 0, 1 << 62, ""},
		{"transient", 0, 500, "50000 live;"},
		{"tuned", 1500, 500, "25000 live;500000 saved;"},
	} {
		if got := guestsOf(t, p, host)[c.name].Quota; got != c.before {
			t.Errorf("%s has the quota %d, want %d", c.name, got, c.before)
		}
		err, got := p.SetQuota(t.Context(), host, c.name, c.quota), ""
		for len(requests) > 0 {
			got += <-requests + ";"
		}
		if got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("SetQuota(%s, %d) = %v, and sent %q; want %q", c.name, c.quota, err, got, c.want)
		}
	}
}

func TestAQuotaIsReadBackWithAnyPeriod(t *testing.T) {
	for _, period := range []int64{0, 1000, 1001, 33_333, 1_000_000} {
		for thousandths := int64(1000); thousandths < 3000; thousandths++ {
			quota, err := bandwidth{Period: period}.quotaFor(thousandths)
			if got := (bandwidth{quota, period}).thousandths(); got != thousandths {
				t.Fatalf("with the period %d, %d is read back as %d: %v", period, thousandths, got, err)
			}
		}
	}
}

func TestHypervisorSettings(t *testing.T) {
	for attribute, values := range map[string][]string{
		"uri":         {"qemu+tcp://host/system"},
		"peer_uri":    {"", "host", "qemu:///system", "qemu+ssh://host", "qemu+ssh://root:" + providertest.Canary + "@host/system"},
		"migrate_uri": {"", "host", "tcp://", "unix://here", "http://host", "tcp://root:" + providertest.Canary + "@host"},
	} {
		for _, value := range values {
			settings := fleet.Settings{attribute: text(value)}
			_, err := parseHypervisor(settings)
			wantError(t, err, attribute)
			if got := testkit.InvalidAttributes(t, providers.Kind{ProviderKind: *hypervisorKind()}, settings); !slices.Equal(got, []string{attribute}) {
				t.Errorf("%s = %q: faults in %v", attribute, value, got)
			}
		}
	}
	uri := "qemu+ssh://root@KVM1:22/system"
	if got := hostFor(t, fleet.Settings{"uri": text(uri)}); got.Identity != "qemu+ssh://kvm1/system" || got.Account != deviceFor(t, uri, "vm").Account {
		t.Errorf("the host is %+v", got.DeviceInfo)
	}
}

func TestThePeerURI(t *testing.T) {
	const remote, local = "qemu+ssh://h0/system", "qemu:///system?socket=/s"
	for _, c := range []struct{ from, to, given, want string }{
		{remote, "qemu+ssh://root@h1/system?keyfile=/key", "", "qemu+ssh://root@h1/system?no_tty=1"},
		{local, "qemu+ssh://[::1]:222/session?socket=/a%20b", "", "qemu+ssh://[::1]:222/session?no_tty=1&socket=%2Fa%20b"},
		{local, "qemu:///session?socket=/t", "", "qemu+unix:///session?socket=%2Ft"},
		{remote, local, "qemu+tls://h1/system", "qemu+tls://h1/system"},
		{remote, local, "", ""},
	} {
		from, _ := parseURI(c.from)
		to, _ := parseURI(c.to)
		if got, err := (hypervisor{host: to, peerURI: c.given}).uriFrom(from); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("from %s to %s: %q, %v; want %q", c.from, c.to, got, err, c.want)
		}
	}
}
