package state

import "testing"

func TestAnExportWithABrokenTreeIsRefused(t *testing.T) {
	for path, spoil := range map[string]func(*Ledger){
		"ledger.steering.weights[0]": func(l *Ledger) { l.Steering.Weights[0].FreeCapacity = -1 },
		"ledger.steering.groups[0]":  func(l *Ledger) { l.Steering.Groups[0].Nodes["a"] = "gpu[1-" },
		"ledger.vms[0]":              func(l *Ledger) { l.VMs[0].StartsOn = "gpu[" },
	} {
		export := sample()
		spoil(export.Ledger)
		if flaw := export.export().validate(); flaw == nil || flaw.path != path {
			t.Errorf("got the flaw %v, want one at %s", flaw, path)
		}
	}
}
