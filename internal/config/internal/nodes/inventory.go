package nodes

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/util/nodeset"
)

// Inventory is the nodes of the fleet by ID and by name. It also knows which names an earlier error may have hidden.
type Inventory struct {
	Nodes []fleet.Node
	IDs   map[string]fleet.NodeID
	// Incomplete says that an error has hidden some nodes, so that any name may be right.
	Incomplete bool
	// CapacityUnknown has the nodes whose capacity attribute has an error.
	CapacityUnknown map[fleet.NodeID]bool

	// owners has the block of each node.
	owners []*group
	// hiddenPrefixes has the prefixes of the names that an invalid label was meant to declare.
	hiddenPrefixes []string
	// selectors returns the nodes of each tag and rack. undecided has the prefixes that a discovered node could match.
	selectors func() map[string][]fleet.NodeID
	undecided []string
	// hostLists and hints are caches.
	hostLists map[string][]fleet.NodeID
	hints     map[string]string
}

// BlockOf returns the block that declares a node.
func (inv *Inventory) BlockOf(id fleet.NodeID) decode.Body { return inv.owners[id].Body }

var bracket = regexp.MustCompile(`\[[^\]]*\]?`)

// noteInvalidLabel records the prefixes of the names in a label that is not a valid host list.
func (inv *Inventory) noteInvalidLabel(label string) {
	separates := func(c rune) bool { return c == ',' || c == ' ' }
	for item := range strings.FieldsFuncSeq(bracket.ReplaceAllString(label, "["), separates) {
		start, _, _ := strings.Cut(item, "[")
		inv.hiddenPrefixes = append(inv.hiddenPrefixes, start)
	}
}

// MayBeHidden reports whether an earlier error may be why no node has the name.
func (inv *Inventory) MayBeHidden(name string) bool {
	return inv.Incomplete || slices.ContainsFunc(inv.hiddenPrefixes, func(start string) bool { return strings.HasPrefix(name, start) })
}

// find returns the nodes of a host list, and reports its faults to at. The caller must not change the slice.
func (inv *Inventory) find(hostList string, at *decode.Evaluation) []fleet.NodeID {
	if id, isName := inv.IDs[hostList]; isName {
		return []fleet.NodeID{id}
	}
	if ids, known := inv.hostLists[hostList]; known {
		return ids
	}
	items, err := nodeset.Items(hostList)
	if err != nil {
		at.AddAbout(hostList, func(pos diag.Pos) diag.Diagnostic {
			if strings.TrimSpace(hostList) == "" {
				return diag.Errorf(pos, "Invalid host list", "An empty string names no node. Write [] for none, or pass the string to hosts(), which allows an empty one.")
			}
			return decode.InvalidHostList(pos, err)
		})
		return nil
	}
	var ids []fleet.NodeID
	var unknown []string
	isValid, isSelected := true, map[string]bool{}
	for _, item := range items {
		switch id, isName := inv.IDs[item]; {
		case isName:
			ids = append(ids, id)
		case isSelected[item]:
		case nodeset.IsSelector(item):
			selected := inv.findSelected(item, at)
			ids, isSelected[item], isValid = append(ids, selected...), true, isValid && len(selected) > 0
		default:
			at.Failed, isValid = true, false
			if !inv.MayBeHidden(item) {
				unknown = append(unknown, item)
			}
		}
	}
	if len(unknown) > 0 {
		at.AddAbout(hostList, func(pos diag.Pos) diag.Diagnostic { return inv.UnknownNodes(pos, unknown) })
	}
	if isValid {
		inv.hostLists[hostList] = ids
	}
	return ids
}

// UnknownNodes returns the error for some names that no node has.
func (inv *Inventory) UnknownNodes(pos diag.Pos, names []string) diag.Diagnostic {
	if len(names) > 1 {
		return diag.Errorf(pos, "Unknown node", "There are no nodes named %s. %s", diag.Names(names), inv.hint(names[0]))
	}
	return diag.Errorf(pos, "Unknown node", "There is no node named %q. %s", names[0], inv.hint(names[0]))
}

// hintComparisons bounds the search for suggestions, each of which looks at every node.
const hintComparisons = 1_000_000

func (inv *Inventory) hint(name string) string {
	const advice = "Declare it in a node block, or correct the name."
	if hint, known := inv.hints[name]; known {
		return hint
	}
	if len(inv.hints)*len(inv.Nodes) > hintComparisons {
		return advice
	}
	inv.hints[name] = diag.Hint(name, maps.Keys(inv.IDs), advice)
	return inv.hints[name]
}
