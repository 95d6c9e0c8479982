package control

import (
	"slices"

	"github.com/napctl/napctl/fleet"
)

// lacksSecret reports whether a secret of the node's devices or checks could not be read.
func lacksSecret(node *fleet.Node) bool {
	checkLacks := func(c fleet.Check) bool {
		return c.URL.Err() != nil || c.Stdin.Err() != nil || fleet.SecretsErr(c.Env) != nil
	}
	return slices.ContainsFunc(node.Devices, func(d fleet.Device) bool { return d.Settings.Err() != nil }) ||
		node.Hypervisor != nil && node.Hypervisor.Settings.Err() != nil ||
		slices.ContainsFunc(node.Ready, checkLacks) || slices.ContainsFunc(node.Idle, checkLacks)
}

func (s *Site) hasSecretsOfAnyDevice() bool {
	return slices.ContainsFunc(AllNodes(s.Fleet), func(id fleet.NodeID) bool {
		return len(s.Fleet.Nodes[id].Devices) > 0 && !lacksSecret(&s.Fleet.Nodes[id])
	})
}

// hasSecretsToStart reports whether some nodes, and all that they need, can be used from here.
func (s *Site) hasSecretsToStart(ids []fleet.NodeID) bool {
	if s.WithoutSecrets || len(s.Secrets.Lost) == 0 {
		return !s.WithoutSecrets
	}
	for id := range withNeeds(s.Fleet, allOf(ids)) {
		if scheduler := s.schedulerOf[id]; lacksSecret(&s.Fleet.Nodes[id]) || scheduler != nil && fleet.SecretsErr(scheduler.Env) != nil {
			return false
		}
	}
	return true
}
