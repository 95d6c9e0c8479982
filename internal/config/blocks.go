package config

import (
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/during"
	"github.com/napctl/napctl/internal/config/internal/management"
	"github.com/napctl/napctl/internal/config/internal/nodes"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// blockTypes is the registry of top-level blocks, in the order of decoding. A decoder may read the fields of the Site
// that earlier entries have set.
//
// To add a block, write a file like freeze.go, add a field to Site, and add a line here.
var blockTypes = []blockType{
	{names: []string{"variable", "locals"}}, // decode.Open reads these.
	nodeBlock,
	signalBlock,
	demandBlock,
	limitBlock,
	settingsBlock,
	thermalBlock,
	freezeBlock,
	movedBlock,
	notifyBlock,
	meterBlock,
	queueBlock,
	discoverBlock,
	simulationBlock,
	placementBlock,
	clusterBlock,
	stateBlock,
	steeringBlock,
	managementBlock,
	capBlock,
}

// blockType is a type of top-level block, or several types that are decoded together.
type blockType struct {
	// names are the words that start the blocks, such as "queue".
	names []string
	// decode is called once with all of the blocks, even if there are none. It reports errors to l.Report, and sets
	// its fields of l.site. Site.Fleet is not yet set: the nodes are in l.inventory.
	decode func(l *loader, blocks []*syntax.Block)
	// decodeLast defers decode until the other entries have been decoded.
	decodeLast bool
	// digest adds whatever a change of the blocks must be applied for, and no secret. It must add nothing for a site
	// that lacks the blocks, so that stored digests stay valid. It may be nil.
	digest func(d *digester, s *Site)
}

// loader is what the decoders of the blocks share during one load.
type loader struct {
	*decode.Decoder
	site *Site
	// blocks has every top-level block, and blockNames the types that they may have.
	blocks     []*syntax.Block
	blockNames []string
	nodes      *nodes.Loader
	inventory  *nodes.Inventory
	during     *during.Decoder
	// expressions decodes what is evaluated at run time.
	expressions management.Expressions
	// pools has the sets of nodes, other than those in needs, from which plans choose by watts.
	pools [][]fleet.NodeID
}

func newLoader(source decode.Source, blockNames []string) *loader {
	d, blocks := decode.Open(source, blockNames)
	n := nodes.Declare(d, blocks)
	return &loader{
		Decoder: d, site: &Site{}, blocks: blocks, blockNames: blockNames, nodes: n, inventory: n.Inventory,
		during: during.NewDecoder(d), expressions: management.Expressions{Decoder: d},
	}
}

// decodeBlocks runs every decoder of the registry.
func decodeBlocks(source decode.Source) *loader {
	var names []string
	for _, t := range blockTypes {
		names = append(names, t.names...)
	}
	l := newLoader(source, names)
	for _, last := range []bool{false, true} {
		for _, t := range blockTypes {
			if t.decode != nil && t.decodeLast == last {
				t.decode(l, syntax.BlocksOf(l.blocks, t.names...))
			}
		}
	}
	return l
}
