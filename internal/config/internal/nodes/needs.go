package nodes

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/funcs"
	"github.com/napctl/napctl/internal/util/nodeset"
)

const (
	// maxTreeParts bounds one need with its shared parts expanded, as in evaluation. Each local can double that size.
	maxTreeParts = 4_000_000
	// maxTotalParts bounds the work and the memory for all needs together.
	maxTotalParts = 10_000_000
)

// needBuilder turns needs as written into fleet.Need values. Equal needs share one value.
type needBuilder struct {
	inventory *Inventory
	resolved  map[*funcs.Need]resolvedNeed
	interned  map[string]*fleet.Need
	facts     map[*fleet.Need]needFacts
	// choices has the needs that were written as any_of, at_least or capacity.
	choices map[*fleet.Need]bool
	parts   int
	// lastSeen has, for each node, the last pass of flatten that saw it.
	lastSeen []int
	pass     int
	key      []byte
	// dynamic says that nodes may be discovered, so a need that cannot hold now is no error.
	dynamic bool
}

// resolvedNeed is the valid part of a need. A faulty need is kept, so that a cycle through it is still found.
type resolvedNeed struct {
	need   *fleet.Need
	failed bool
}

type needFacts struct{ serial, treeParts int }

// needAsWritten returns the need that an attribute's value stands for, or nil after an error.
func needAsWritten(v cty.Value, at *decode.Evaluation) *funcs.Need {
	if need := funcs.NeedIn(v); need != nil {
		return need
	}
	need, err := funcs.NewNeed(funcs.AllOf, v)
	if err != nil {
		at.Must("name nodes, but %v", err)
		return nil
	}
	need.Pos = at.Attribute.Pos
	return need
}

func (b *needBuilder) decode(v cty.Value, at *decode.Evaluation) *fleet.Need {
	source := needAsWritten(v, at)
	if source == nil {
		return nil
	}
	if need := b.resolve(source, at); need != nil && (len(need.Parts) > 0 || b.dynamic && need.Threshold > 0) {
		return need
	}
	return nil
}

// decodeDemand returns a demand that has only its needs. It is a pool if they are written as at_least or capacity.
func (b *needBuilder) decodeDemand(v cty.Value, at *decode.Evaluation) fleet.Demand {
	demand := fleet.Demand{Needs: b.decode(v, at)}
	if at.Failed {
		return demand
	}
	// A list of one need is that need.
	source := needAsWritten(v, at)
	for need := demand.Needs; need != nil; source, need = source.Operands[0].Need, need.Parts[0].Need {
		if source.Kind == funcs.AtLeast || source.Kind == funcs.Capacity {
			demand.IsPool = true
			break
		}
		if len(source.Operands) != 1 || len(need.Parts) != 1 {
			break
		}
	}
	return demand
}

// decodeNames reads a value that may hold names, but no needs.
func (b *needBuilder) decodeNames(v cty.Value, at *decode.Evaluation) []fleet.NodeID {
	source := needAsWritten(v, at)
	if source == nil {
		return nil
	}
	if funcs.NeedIn(v) != nil || hasNested(source) {
		at.Must("be names, host lists or tagged(), and not a need")
		return nil
	}
	var ids []fleet.NodeID
	for _, part := range b.flatten(source, at) {
		ids = append(ids, part.Node)
	}
	slices.Sort(ids)
	return ids
}

func hasNested(source *funcs.Need) bool {
	return slices.ContainsFunc(source.Operands, func(o funcs.Operand) bool { return o.Need != nil })
}

func (b *needBuilder) resolve(source *funcs.Need, at *decode.Evaluation) *fleet.Need {
	r, known := b.resolved[source]
	if !known {
		failedBefore := at.Failed
		at.Failed = false
		r.need = b.build(source, at)
		r.failed, at.Failed = at.Failed, failedBefore
		b.resolved[source] = r
	}
	at.Failed = at.Failed || r.failed
	return r.need
}

func (b *needBuilder) build(source *funcs.Need, at *decode.Evaluation) *fleet.Need {
	need := &fleet.Need{Threshold: source.Amount, Resource: source.Resource, Parts: b.flatten(source, at)}
	count := int64(len(need.Parts))
	switch {
	case source.Kind == funcs.AllOf:
		need.Threshold = count
	case source.Kind == funcs.Capacity:
		b.weigh(source, need, at)
	case at.Failed || b.dynamic || need.Threshold <= count:
	case source.Kind == funcs.AnyOf:
		at.Add(diag.Errorf(source.Pos, "Impossible need", "any_of has no alternatives, so it can never hold. Name at least one node."))
	default:
		at.Add(diag.Errorf(source.Pos, "Impossible need",
			"at_least asks for %d of only %d, so it can never hold. Lower the count or name more nodes; a repeated name counts once.", need.Threshold, count))
	}
	need = b.intern(need)
	if source.Kind != funcs.AllOf {
		b.choices[need] = true
	}
	if b.facts[need].treeParts <= maxTreeParts {
		return need
	}
	if !at.Failed {
		at.Add(diag.Errorf(source.Pos, "Need too large",
			"Written out in full, this need has more than %d parts. Look for locals that each use the one before twice.", maxTreeParts))
	}
	return nil
}

// flatten returns a need's parts, each of weight one, with each node once.
func (b *needBuilder) flatten(source *funcs.Need, at *decode.Evaluation) []fleet.Part {
	var parts []fleet.Part
	for _, operand := range source.Operands {
		if b.parts > maxTotalParts {
			at.Failed = true
			return nil
		}
		before := len(parts)
		if operand.Need == nil {
			for _, id := range b.inventory.find(operand.HostList, at) {
				parts = append(parts, fleet.Part{Node: id, Weight: 1})
			}
		} else if nested := b.resolve(operand.Need, at); nested != nil {
			parts = append(parts, nested.Part())
		}
		within := b.parts <= maxTotalParts
		b.parts += max(len(parts)-before, 1)
		if within && b.parts > maxTotalParts {
			at.Errorf("Needs too large",
				"The needs name more than %d nodes in all. Where many nodes repeat a long list, wrap it in all_of() or any_of(), so that they share it.", maxTotalParts)
		}
	}
	b.pass++
	return slices.DeleteFunc(parts, func(part fleet.Part) bool {
		if part.Need != nil {
			return false
		}
		repeated := b.lastSeen[part.Node] == b.pass
		b.lastSeen[part.Node] = b.pass
		return repeated
	})
}

// weigh gives the parts of a capacity need their weights.
func (b *needBuilder) weigh(source *funcs.Need, need *fleet.Need, at *decode.Evaluation) {
	if hasNested(source) {
		at.Add(diag.Errorf(source.Pos, "Invalid call of capacity", "capacity adds up nodes, and cannot hold another need. Give it names, host lists or tagged()."))
		return
	}
	var total int64
	var lacking []string
	for i, part := range need.Parts {
		node := &b.inventory.Nodes[part.Node]
		amount, offered := node.Capacity[need.Resource]
		if b.inventory.CapacityUnknown[part.Node] {
			at.Failed = true
		} else if !offered {
			lacking = append(lacking, node.Name)
		}
		need.Parts[i].Weight = amount
		total += amount
	}
	if len(lacking) > 0 {
		resources := maps.Keys(b.inventory.Nodes[b.inventory.IDs[lacking[0]]].Capacity)
		at.Add(diag.Errorf(source.Pos, "Unknown resource", "There is no %.60q in the capacity of %s. %s", need.Resource,
			diag.Names(lacking), diag.Hint(need.Resource, resources, "Add it there, or leave such nodes out.")))
	} else if !at.Failed && !b.dynamic && total < need.Threshold {
		at.Add(diag.Errorf(source.Pos, "Impossible need", "capacity asks for %s %.60q, but its nodes have only %s. Lower the amount or name more nodes.",
			FormatThousandths(need.Threshold), need.Resource, FormatThousandths(total)))
	}
}

// FormatThousandths writes an amount in whole units, such as "1.5" for 1500.
func FormatThousandths(thousandths int64) string {
	return strconv.FormatFloat(float64(thousandths)/fleet.Unit, 'f', -1, 64)
}

// intern returns the shared value that equals need. Its nested needs must have been interned.
func (b *needBuilder) intern(need *fleet.Need) *fleet.Need {
	key := binary.AppendVarint(b.key[:0], need.Threshold)
	key = append(binary.AppendVarint(key, int64(len(need.Resource))), need.Resource...)
	treeParts := len(need.Parts)
	for _, part := range need.Parts {
		which := int64(part.Node)
		if part.Need != nil {
			nested := b.facts[part.Need]
			which = -1 - int64(nested.serial)
			treeParts += nested.treeParts
		}
		key = binary.AppendVarint(binary.AppendVarint(key, which), part.Weight)
	}
	b.key = key
	if earlier := b.interned[string(key)]; earlier != nil {
		return earlier
	}
	b.facts[need] = needFacts{serial: len(b.interned), treeParts: treeParts}
	b.interned[string(key)] = need
	return need
}

// allOf returns nil for no nodes.
func (b *needBuilder) allOf(nodes []fleet.NodeID) *fleet.Need {
	if len(nodes) == 0 {
		return nil
	}
	return b.intern(nodeset.NeedAll(nodes))
}

// both and either take nil for a need that always holds.
func (b *needBuilder) both(first, second *fleet.Need) *fleet.Need {
	if first == nil || second == nil || first == second {
		return cmp.Or(first, second)
	}
	if second.NeedsAll() {
		return b.intern(fleet.AllOf(append([]fleet.Part{first.Part()}, second.Parts...)...))
	}
	return b.intern(fleet.AllOf(first.Part(), second.Part()))
}

func (b *needBuilder) either(needs []*fleet.Need) *fleet.Need {
	var parts []fleet.Part
	for i, need := range needs {
		if need == nil {
			return nil
		}
		if !slices.Contains(needs[:i], need) {
			parts = append(parts, need.Part())
		}
	}
	if len(parts) < 2 {
		return cmp.Or(needs...)
	}
	return b.intern(fleet.AnyOf(parts...))
}
