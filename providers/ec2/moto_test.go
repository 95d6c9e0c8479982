package ec2_test

import (
	"errors"
	"testing"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/testing/peer"
	"github.com/napctl/napctl/providers"
	"github.com/napctl/napctl/providers/ec2"
	"github.com/napctl/napctl/providers/providertest"
)

func TestAgainstMoto(t *testing.T) {
	moto := peer.StartEC2(t)

	t.Run("Conformance", func(t *testing.T) {
		fixture := providertest.Fixture{Kind: ec2.Kind(), Dead: settings(moto.Endpoint, "i-00000000000000000")}
		for _, id := range moto.Create(t, 2) {
			fixture.Targets = append(fixture.Targets, providertest.Target{
				Settings: settings(moto.Endpoint, id),
				IsOn:     func(t testing.TB) bool { return moto.IsOn(t, id) },
				SetOn:    func(t testing.TB, on bool) { moto.SetOn(t, id, on) },
				LastOperation: func(testing.TB) fleet.Operation {
					commands := moto.Commands()
					last := commands[len(commands)-1]
					return operationOf(last.On, last.Force)
				},
			})
		}
		providertest.Run(t, fixture)
	})

	t.Run("Discovery", func(t *testing.T) { discoveryOnMoto(t, moto) })
	t.Run("RoleDecidesTheAccount", func(t *testing.T) { roleOnMoto(t, moto) })

	t.Run("InstanceTerminatedAfterTheReadFailsAlone", func(t *testing.T) {
		ids := moto.Create(t, 2)
		moto.Terminate(t, ids[0])
		errs := switchAll(t, open(t), devicesAt(t, moto.Endpoint, ids), fleet.PowerOn)
		if !errors.Is(errs[0], providers.ErrGone) || errs[1] != nil {
			t.Errorf("got %v, want ErrGone and nil", errs)
		}
		if first, second := moto.State(t, ids[0]), moto.State(t, ids[1]); first != "terminated" || second != "running" {
			t.Errorf("the instances are %s and %s", first, second)
		}
	})
}
