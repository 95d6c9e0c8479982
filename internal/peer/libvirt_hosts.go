package peer

import (
	"fmt"
	"path/filepath"
	"sync"
	"testing"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/napctl/napctl/fleet"
)

// StartLibvirtPair runs two daemons with QEMU that can migrate guests to each other, one at a time.
func StartLibvirtPair(t testing.TB) (a, b *Libvirt) {
	t.Helper()
	a, b = StartLibvirt(t, "qemu"), StartLibvirt(t, "qemu")
	// Each spends seconds on probing QEMU when it first needs to, so both do it now.
	var probes sync.WaitGroup
	for _, l := range []*Libvirt{a, b} {
		probes.Go(func() {
			if _, err := l.Client.ConnectGetDomainCapabilities(nil, nil, nil, nil, 0); err != nil {
				t.Error(err)
			}
		})
	}
	probes.Wait()
	return a, b
}

func (l *Libvirt) migrateURI() string { return "unix://" + filepath.Join(l.RuntimeDir, "incoming") }

// HypervisorSettings are those of HypervisorBlock.
func (l *Libvirt) HypervisorSettings() fleet.Settings {
	return fleet.Settings{"uri": {Text: l.URI}, "migrate_uri": {Text: l.migrateURI()}}
}

// HypervisorBlock returns a node's block for this daemon, in HCL. Migrations to it use only Unix sockets.
func (l *Libvirt) HypervisorBlock() string {
	return fmt.Sprintf("hypervisor \"libvirt\" {\n  uri = %q\n  migrate_uri = %q\n}\n", l.URI, l.migrateURI())
}

// Run defines and starts a guest, as Define does.
func (l *Libvirt) Run(t testing.TB, name string, extra ...string) virt.Domain {
	t.Helper()
	domain := l.Define(t, name, extra...)
	l.SetOn(t, domain, true)
	return domain
}

// Guest tells how a guest is on this daemon: "running", "paused", "off" or "absent", or else libvirt's number for its state.
// " transient" follows for one that has no saved definition.
func (l *Libvirt) Guest(t testing.TB, name string) string {
	t.Helper()
	var state, persistent int32
	domain, err := l.Client.DomainLookupByName(name)
	if err == nil {
		state, _, err = l.Client.DomainGetState(domain, 0)
	}
	if err == nil {
		persistent, err = l.Client.DomainIsPersistent(domain)
	}
	if virt.IsNotFound(err) {
		return "absent"
	} else if err != nil {
		t.Fatal(err)
	}
	word, known := map[virt.DomainState]string{virt.DomainRunning: "running", virt.DomainPaused: "paused", virt.DomainShutoff: "off"}[virt.DomainState(state)]
	if !known {
		word = fmt.Sprint(state)
	}
	if persistent == 0 {
		word += " transient"
	}
	return word
}
