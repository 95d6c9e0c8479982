package config

import (
	"github.com/napctl/napctl/internal/config/internal/simulation"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// simulationBlock has no digest function, since a simulation switches nothing.
var simulationBlock = blockType{
	names:      []string{"simulation"},
	decodeLast: true, // It refers to the managers and the VMs.
	decode: func(l *loader, blocks []*syntax.Block) {
		if !l.Source.WithoutSimulation {
			l.site.Simulation = simulation.Decode(l.nodes, blocks, l.site.Management, l.expressions.Signals, len(l.site.VMs))
		}
	},
}
