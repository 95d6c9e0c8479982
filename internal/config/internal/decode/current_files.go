package decode

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/inputs"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// currentFiles finds in the *.hcl files, as they are now, the secrets that were written out in the accepted ones.
// It goes by what a block is, and never by where it stands, since another node's env could name another machine.
type currentFiles struct {
	// within has, for each withheld attribute, the accepted blocks that it is in, from the top down.
	within map[*syntax.Attribute][]*syntax.Block
	index  func() blockIndex
}

// blockIndex has the blocks at the top of the files that parse.
type blockIndex struct {
	byHeading map[string][]*syntax.Block
	// byNode has node blocks, and newNames what moved blocks say.
	byNode   func() map[string]*syntax.Block
	newNames map[string]string
}

func newCurrentFiles(accepted []*syntax.Block, in Source) *currentFiles {
	c := &currentFiles{within: map[*syntax.Attribute][]*syntax.Block{}, index: sync.OnceValue(func() blockIndex { return indexFiles(in) })}
	var visit func(path []*syntax.Block)
	visit = func(path []*syntax.Block) {
		block := path[len(path)-1]
		for _, attribute := range block.Attributes {
			if inputs.HasWithheld(attribute.Source) {
				c.within[attribute] = slices.Clone(path)
			}
		}
		for _, nested := range block.Blocks {
			visit(append(path, nested))
		}
	}
	for _, block := range accepted {
		visit([]*syntax.Block{block})
	}
	return c
}

func heading(block *syntax.Block) string {
	return block.Type + "\x00" + strings.Join(block.Labels, "\x00")
}

func indexFiles(in Source) blockIndex {
	in.Accepted = nil
	body, _ := syntax.Parse(newDecoder(in, false).readSources()...) // Blocks with an error are left out, and their secrets are lost.
	index := blockIndex{byHeading: map[string][]*syntax.Block{}, newNames: map[string]string{}}
	for _, block := range body.Blocks {
		index.byHeading[heading(block)] = append(index.byHeading[heading(block)], block)
		if from, to := hostsIn(block, "from"), hostsIn(block, "to"); block.Type == "moved" && len(from) == len(to) {
			for i := range from {
				index.newNames[from[i].Name] = to[i].Name
			}
		}
	}
	index.byNode = sync.OnceValue(func() map[string]*syntax.Block {
		byNode := map[string]*syntax.Block{}
		for _, block := range body.Blocks {
			if block.Type != "node" || len(block.Labels) != 1 || len(byNode) > fleet.MaxHosts {
				continue
			}
			hosts, _ := fleet.ExpandHosts(block.Labels[0])
			for _, host := range hosts {
				byNode[host.Name] = block
			}
		}
		return byNode
	})
	return index
}

// hostsIn reads an attribute that is a plain host list.
func hostsIn(block *syntax.Block, name string) (hosts []fleet.Host) {
	if attribute := block.Attribute(name); attribute != nil && !strings.ContainsAny(attribute.Source, "({") {
		if v, _ := attribute.Expr.Value(nil); v.Type() == cty.String && v.IsKnown() && !v.IsNull() {
			hosts, _ = fleet.ExpandHosts(v.AsString())
		}
	}
	return hosts
}

func (c *currentFiles) newName(node string) string { return c.index().newNames[node] }

// source returns the text to evaluate for an accepted attribute, which is the accepted text if the files no longer have it.
// Only the secrets that were written out in that are then lost.
// isByNode says that its node block has another label now, so that the answer depends on the node.
func (c *currentFiles) source(attribute *syntax.Attribute, node string) (source string, isByNode bool) {
	path := c.within[attribute]
	if path == nil {
		return attribute.Source, false
	}
	index := c.index()
	candidates := index.byHeading[heading(path[0])]
	isByNode = path[0].Type == "node" && len(candidates) == 0
	if isByNode {
		if block := cmp.Or(index.byNode()[node], index.byNode()[index.newNames[node]]); block != nil {
			candidates = []*syntax.Block{block}
		}
	}
	var found []*syntax.Attribute
	for _, block := range candidates {
		if current := counterpart(block, path, attribute.Name); current != nil {
			found = append(found, current)
		}
	}
	if len(found) != 1 {
		// The stand-in for a secret must not pass for one.
		return strings.ReplaceAll(attribute.Source, strconv.Quote(inputs.WithheldText), inputs.WithheldCall), isByNode
	}
	return found[0].Source, isByNode
}

// counterpart follows an accepted path down a current block. Blocks with one heading are told apart by their order, unless their number has changed.
func counterpart(current *syntax.Block, path []*syntax.Block, name string) *syntax.Attribute {
	for i, accepted := range path[1:] {
		alike := func(parent *syntax.Block) []*syntax.Block {
			return slices.DeleteFunc(slices.Clone(parent.Blocks), func(b *syntax.Block) bool { return heading(b) != heading(accepted) })
		}
		before, now := alike(path[i]), alike(current)
		if len(before) != len(now) {
			return nil
		}
		current = now[slices.Index(before, accepted)]
	}
	return current.Attribute(name)
}
