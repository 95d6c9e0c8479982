package libvirt

import (
	"testing"
	"time"

	virt "github.com/digitalocean/go-libvirt"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/internal/testkit"
	"github.com/napctl/napctl/providers/providertest"
)

// The subtests share two daemons, which take seconds to start.
func TestWithQEMU(t *testing.T) {
	t.Parallel()
	a, b := peer.StartLibvirtPair(t)
	ballast := a.Ballast(t)
	p, from, to := open(t).(provider), hostFor(t, a.HypervisorSettings()), hostFor(t, b.HypervisorSettings())

	t.Run("Conformance", func(t *testing.T) {
		providertest.RunHypervisor(t, providertest.HypervisorFixture{
			Kind:            Kind(),
			Hosts:           [2]providertest.Host{{Settings: from.Settings, Guest: a.Guest}, {Settings: to.Settings, Guest: b.Guest}},
			Definition:      func(name string) string { return a.Definition(name, secretElement, ballast) },
			Broken:          testkit.With(to.Settings, fleet.Settings{"migrate_uri": text("unix://" + b.RuntimeDir + "/missing/incoming")}),
			Dead:            fleet.Settings{"uri": text(a.URI + "-missing")},
			IgnoresShutdown: true,
			NoQuota:         true,
			Slow: func(step testing.TB, name string) (fleet.Settings, func()) {
				domain, err := a.Client.DomainLookupByName(name)
				if err == nil {
					err = a.Client.DomainMigrateSetMaxSpeed(domain, 1, 0)
				}
				if err != nil {
					step.Fatal(err)
				}
				step.Cleanup(func() { _ = a.Client.DomainMigrateSetMaxSpeed(domain, 1000, 0) })
				return to.Settings, func() {
					awaitTransfer(step, a, domain)
					wantError(t, p.Migrate(t.Context(), from, to, name), "busy with a job")
				}
			},
		})
	})

	t.Run("Listing", func(t *testing.T) {
		a.Define(t, "off", "<vcpu>2</vcpu>")
		paused := a.Run(t, "paused")
		must(t, a.Client.DomainSuspend(paused))
		guests := guestsOf(t, p, from)
		if got, want := guests["off"], (providers.Guest{Name: "off", CPUs: 2000, MemoryBytes: 32 << 20}); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
		if g := guests["paused"]; !g.Active || g.Running || g.CPUs != 1000 || g.MemoryBytes != 32<<20 || g.CPUTime <= 0 || g.UsedMemoryBytes <= 0 {
			t.Errorf("the paused guest is %+v", g)
		}
	})

	t.Run("AFailedStartQuotesNothing", func(t *testing.T) {
		disk := `<devices><disk type="file"><source file="` + a.RuntimeDir + "/" + providertest.Canary + `"/><target dev="vda"/></disk></devices>`
		wantError(t, p.StartGuest(t.Context(), from, "broken", fleet.NewSecret(a.Definition("broken", disk))), "does not start")
		wantGuest(t, a, "broken", "off")
	})

	t.Run("WhatAMigrationLeftIsNotStarted", func(t *testing.T) {
		channel := virt.TypedParam{Field: virt.MigrateParamURI, Value: *virt.NewTypedParamValueString(to.Settings.Get("migrate_uri").Text)}
		_, err := a.Client.DomainMigratePerform3Params(a.Run(t, "moved"), virt.OptString{b.URI}, []virt.TypedParam{channel}, nil, virt.MigratePeer2peer)
		must(t, err)
		wantError(t, p.StartGuest(t.Context(), from, "moved", fleet.Secret{}), "has migrated")
		wantGuest(t, a, "moved", "off")
	})
}

func awaitTransfer(t testing.TB, source *peer.Libvirt, domain virt.Domain) {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		_, stats, _ := source.Client.DomainGetJobStats(domain, 0)
		for _, stat := range stats {
			if stat.Field == virt.DomainJobMemoryProcessed && integer(stat.Value) > 0 {
				return
			}
		}
	}
	t.Fatal("the migration did not begin")
}
