package steering

import (
	"iter"

	"github.com/napctl/napctl/fleet"
)

type level uint8

const (
	cellLevel level = iota
	routerLevel
	switchLevel
	groupLevel
	nodeLevel
)

func (l level) String() string { return [...]string{"cell", "router", "switch", "group", "node"}[l] }

// part is anything in the tree, down to a node. Below a router, all that is in a part has its kind and its site.
type part struct {
	level            level
	name, kind, site string
	// children is replaced and never changed once the tree is built, so that a copy of a part can restore it.
	children []*part
	tally

	node      fleet.NodeID
	drawbacks int
}

func (router *part) groups() iter.Seq[*part] {
	return func(yield func(*part) bool) {
		for _, sw := range router.children {
			for _, group := range sw.children {
				if !yield(group) {
					return
				}
			}
		}
	}
}

// scale has the reference values for the metrics of one router's parts.
type scale struct {
	// maxDrawPerCore is the most that a node draws for each core, at full load.
	maxDrawPerCore float64
	meanGroup      float64
	// These come from the configuration, however the tree has been rearranged.
	groups, largestGroup int
}

// Tree holds every node of a fleet once. It is not for concurrent use.
type Tree struct {
	fleet    *fleet.Fleet
	thermal  *fleet.Thermal
	settings Settings
	// groupSize is kept for the Shape.
	groupSize int

	cell    *part
	scales  map[string]*scale
	weights [nodeLevel]Vector
}
