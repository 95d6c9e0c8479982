package decode

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
)

// roster is the nodes of the fleet, and what to say of a name that is not one.
type roster struct {
	nodes  []fleet.Node
	owners []*group
	ids    map[string]fleet.NodeID

	// open says that an error has hidden some nodes, so any name may be right.
	open bool
	// doubted holds how the names start that a faulty label was meant to give.
	doubted []string
	// unsized holds the nodes whose capacity has an error.
	unsized map[fleet.NodeID]bool

	hostLists map[string][]fleet.NodeID
	hints     map[string]string
}

var bracket = regexp.MustCompile(`\[[^\]]*\]?`)

// doubt takes note of a label that is not a valid host list.
func (r *roster) doubt(label string) {
	separates := func(c rune) bool { return c == ',' || c == ' ' }
	for item := range strings.FieldsFuncSeq(bracket.ReplaceAllString(label, "["), separates) {
		start, _, _ := strings.Cut(item, "[")
		r.doubted = append(r.doubted, start)
	}
}

// excuses reports whether an earlier error may be why no node has the name.
func (r *roster) excuses(name string) bool {
	return r.open || slices.ContainsFunc(r.doubted, func(start string) bool { return strings.HasPrefix(name, start) })
}

// find returns the nodes of a host list, and reports its faults to the site.
// The caller must not change the slice.
func (r *roster) find(hostList string, at *site) []fleet.NodeID {
	if id, isName := r.ids[hostList]; isName {
		return []fleet.NodeID{id}
	}
	if ids, known := r.hostLists[hostList]; known {
		return ids
	}
	hosts, err := fleet.ExpandHosts(hostList)
	if err != nil {
		at.addAbout(hostList, func(pos diag.Pos) diag.Diagnostic {
			if strings.TrimSpace(hostList) == "" {
				return diag.Errorf(pos, "Invalid host list", "An empty string names no node. Write [] for none, or pass the string to hosts(), which allows an empty one.")
			}
			return hostListProblem(pos, err)
		})
		return nil
	}
	var ids []fleet.NodeID
	var unknown []string
	for _, host := range hosts {
		if id, found := r.ids[host.Name]; found {
			ids = append(ids, id)
		} else if at.failed = true; !r.excuses(host.Name) {
			unknown = append(unknown, host.Name)
		}
	}
	if len(unknown) > 0 {
		at.addAbout(hostList, func(pos diag.Pos) diag.Diagnostic { return r.unknownProblem(pos, unknown) })
	}
	if len(ids) == len(hosts) {
		if r.hostLists == nil {
			r.hostLists = map[string][]fleet.NodeID{}
		}
		r.hostLists[hostList] = ids
	}
	return ids
}

func (r *roster) unknownProblem(pos diag.Pos, names []string) diag.Diagnostic {
	if len(names) > 1 {
		return diag.Errorf(pos, "Unknown node", "There are no nodes named %s. %s", diag.Names(names), r.hint(names[0]))
	}
	return diag.Errorf(pos, "Unknown node", "There is no node named %q. %s", names[0], r.hint(names[0]))
}

// hintComparisons bounds the search for suggestions, each of which looks at every node.
const hintComparisons = 1_000_000

func (r *roster) hint(name string) string {
	const advice = "Declare it in a node block, or correct the name."
	if hint, known := r.hints[name]; known {
		return hint
	}
	if len(r.hints)*len(r.nodes) > hintComparisons {
		return advice
	}
	if r.hints == nil {
		r.hints = map[string]string{}
	}
	r.hints[name] = diag.Hint(name, maps.Keys(r.ids), advice)
	return r.hints[name]
}
