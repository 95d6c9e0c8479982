package peer

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/wait"
)

// StartLibvirtPair runs two daemons with QEMU that can migrate guests to each other.
func StartLibvirtPair(t testing.TB) (a, b *Libvirt) {
	t.Helper()
	a, b = StartLibvirt(t, "qemu"), StartLibvirt(t, "qemu")
	// Each spends seconds on probing QEMU when it first needs to, so both do it now.
	both := []*Libvirt{a, b}
	wait.All(len(both), len(both), func(i int) {
		if _, err := both[i].Client.ConnectGetCapabilities(); err != nil {
			t.Error(err)
		}
	})
	// Together, since each may wait seconds for its QEMU to be reaped.
	t.Cleanup(func() { destroyGuests(a, b) })
	return a, b
}

// destroyGuests is needed because QEMU leaves its daemon's process group, and would outlive it.
func destroyGuests(daemons ...*Libvirt) {
	var calls sync.WaitGroup
	for _, l := range daemons {
		domains, _, _ := l.Client.ConnectListAllDomains(1, virt.ConnectListDomainsActive)
		for _, domain := range domains {
			calls.Go(func() { _ = l.Client.DomainDestroy(domain) })
		}
	}
	calls.Wait()
}

// Ballast is an element for Definition that fills 12 MiB of a guest's memory. Without it
// there is so little to send that a migration is over in a moment at any speed.
func (l *Libvirt) Ballast(t testing.TB) string {
	t.Helper()
	file := filepath.Join(l.RuntimeDir, "ballast")
	must(t, os.WriteFile(file, bytes.Repeat([]byte{1}, 12<<20), 0o644))
	return `<commandline xmlns="http://libvirt.org/schemas/domain/qemu/1.0"><arg value="-device"/>
		<arg value="loader,addr=0x400000,force-raw=on,file=` + file + `"/></commandline>`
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
	}
	must(t, err)
	word, known := map[virt.DomainState]string{virt.DomainRunning: "running", virt.DomainPaused: "paused", virt.DomainShutoff: "off"}[virt.DomainState(state)]
	if !known {
		word = fmt.Sprint(state)
	}
	if persistent == 0 {
		word += " transient"
	}
	return word
}
