package decode

import (
	"time"

	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// Cluster is config.Cluster.
type Cluster struct {
	GroupSize  int
	RoundRobin bool
	FenceAfter time.Duration
}

// DefaultCluster is that of a site with no cluster block.
var DefaultCluster = Cluster{GroupSize: 64, FenceAfter: 10 * time.Minute}

func (l *loader) decodeCluster(blocks []*syntax.Block) Cluster {
	if len(blocks) == 0 {
		return DefaultCluster
	}
	c := l.contents(l.onlyBlock(blocks).Body, schema{attributes: []string{"group_size", "assign", "fence_after"}}, "A cluster block")
	return Cluster{
		GroupSize:  constantOr(l, c.attribute("group_size"), countType, DefaultCluster.GroupSize),
		RoundRobin: constantOr(l, c.attribute("assign"), choiceType("least_loaded", "round_robin"), "") == "round_robin",
		FenceAfter: constantOr(l, c.attribute("fence_after"), deadlineType, DefaultCluster.FenceAfter),
	}
}
