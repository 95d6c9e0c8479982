package config

import (
	"time"

	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// Cluster is the cluster block. Load fills in the defaults.
type Cluster struct {
	// GroupSize is for the nodes that name neither a group nor a rack.
	GroupSize int
	// RoundRobin gives groups to the members in turn, and not each to the one with the fewest nodes.
	RoundRobin bool
	// FenceAfter is how long a step that a member claimed, and was not seen to send, counts as possibly under way.
	FenceAfter time.Duration
}

var clusterBlock = blockType{
	names:  []string{"cluster"},
	decode: decodeCluster,
	digest: func(d *digester, s *Site) {
		if c := s.Cluster; c != defaultCluster {
			d.add("cluster", record{}.number("group_size", int64(c.GroupSize)).flag("round_robin", c.RoundRobin).number("fence_after", int64(c.FenceAfter)))
		}
	},
}

var defaultCluster = Cluster{GroupSize: 64, FenceAfter: 10 * time.Minute}

func decodeCluster(l *loader, blocks []*syntax.Block) {
	body := l.Check(l.OnlyBlock(blocks), decode.Schema{Attributes: []string{"group_size", "assign", "fence_after"}}, "A cluster block")
	l.site.Cluster = Cluster{
		GroupSize:  decode.Count.Or(body, "group_size", defaultCluster.GroupSize),
		RoundRobin: decode.Choice("least_loaded", "round_robin").Or(body, "assign", "") == "round_robin",
		FenceAfter: decode.PositiveDuration.Or(body, "fence_after", defaultCluster.FenceAfter),
	}
}
