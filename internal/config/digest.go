package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
)

// Digest stands for what a configuration means. Comments, layout, file names
// and order do not show in it, and neither does any secret attribute, so it is
// the same under Input.WithoutSecrets. It may be stored: later versions give
// the same for a configuration that means the same.
type Digest struct {
	// Whole decides whether two configurations are the same, together with FollowsFiles.
	Whole string `json:"whole"`
	// FollowsFiles says that changes_need_apply is false. Whole cannot, since it is the same for an unset
	// changes_need_apply. It is nil in a digest from format 1, and is then not compared.
	FollowsFiles *bool `json:"follows_files,omitempty"`
	// Parts serves Changes. It takes four bytes or less for each node, and the
	// host lists that name them.
	Parts map[string]string `json:"parts,omitempty"`
}

// In Parts, a key is a block's name in a message, and its value is a mark: the
// start of its sum. A key that starts with nodePrefix has a host list, and either
// one mark for all, or one for each in the order of fleet.CompareNames.
const (
	nodePrefix = "node "
	markBytes  = 3
	markLength = 4
	// Fewer equal nodes than this do not repay a key of their own.
	leastShared = 8
)

func (s sum) mark() string { return base64.RawURLEncoding.EncodeToString(s[:markBytes]) }

// Digest works the digest out at each call, in time linear in the site's size.
func (s *Site) Digest() Digest { return cmp.Or(s.declared, s).digest() }

// digester collects the hashes that make up a digest. Digests are stored, so the names and the order of the values in
// a record must never change. A record refers to a node by name, since a NodeID shifts when another node is added.
type digester struct {
	fleet *fleet.Fleet
	// blocks has the hash of each block that is not a node, under the name that messages use for the block.
	blocks map[string]sum
	// needs caches the hash of each need, which many nodes may share.
	needs map[*fleet.Need]string
	// scratch is reused for each node.
	scratch record
}

func (d *digester) add(key string, r record) { d.blocks[key] = r.sum() }

// addNamed adds a block that has a label, under a key such as `limit "rack1"`.
func (d *digester) addNamed(typeName, label string, r record) {
	d.add(fmt.Sprintf("%s %q", typeName, label), r)
}

// digest has the discovered nodes too.
func (s *Site) digest() Digest {
	d := &digester{fleet: s.Fleet, blocks: map[string]sum{}, needs: map[*fleet.Need]string{}}
	for _, t := range blockTypes {
		if t.digest != nil {
			t.digest(d, s)
		}
	}
	parts, whole := map[string]string{}, sha256.New()
	add := func(key string, value sum) { _, _ = whole.Write(record(nil).text(key, string(value[:]))) }

	for _, key := range slices.Sorted(maps.Keys(d.blocks)) {
		add(key, d.blocks[key])
		parts[key] = d.blocks[key].mark()
	}
	marks, counts := make([]string, len(s.Fleet.Nodes)), map[string]int{}
	for i := range s.Fleet.Nodes {
		node := &s.Fleet.Nodes[i]
		value := d.node(node)
		add(nodePrefix+node.Name, value)
		marks[i] = value.mark()
		counts[marks[i]]++
	}

	sharing := map[string][]string{}
	var others, otherMarks []string
	for i, mark := range marks {
		if name := s.Fleet.Nodes[i].Name; counts[mark] >= leastShared {
			sharing[mark] = append(sharing[mark], name)
		} else {
			others, otherMarks = append(others, name), append(otherMarks, mark)
		}
	}
	for mark, names := range sharing {
		parts[nodePrefix+fleet.FoldHosts(names)] = mark
	}
	if len(others) > 0 {
		parts[nodePrefix+fleet.FoldHosts(others)] = strings.Join(otherMarks, "")
	}
	return Digest{Whole: hex.EncodeToString(whole.Sum(nil)), FollowsFiles: new(s.Settings.followsFiles()), Parts: parts}
}

// Changes says what differs from an earlier digest, in clauses such as
// `node worker[001-004] changed` and `demand "x" was added`, with those about
// nodes first. It is empty exactly when the two mean the same.
func (d Digest) Changes(earlier Digest) []string {
	if d.Whole == earlier.Whole {
		if d.FollowsFiles != nil && earlier.FollowsFiles != nil && *d.FollowsFiles != *earlier.FollowsFiles {
			return []string{"settings changed"}
		}
		return nil
	}
	nodes, blocks, readable := d.marks()
	earlierNodes, earlierBlocks, earlierReadable := earlier.marks()
	var clauses []string
	if readable && earlierReadable {
		for _, c := range compare(nodes, earlierNodes) {
			clauses = append(clauses, fmt.Sprint(nodePrefix, diag.Names(c.names), " ", c.verb))
		}
		for _, c := range compare(blocks, earlierBlocks) {
			for _, name := range c.names {
				clauses = append(clauses, name+" "+c.verb)
			}
		}
	}
	if len(clauses) == 0 { // Marks are short enough to collide.
		return []string{"the configuration changed"}
	}
	return clauses
}

// marks returns the mark of each node and of each other block, and whether
// Parts is as Site.Digest writes it.
func (d Digest) marks() (nodes, blocks map[string]string, ok bool) {
	nodes, blocks = map[string]string{}, map[string]string{}
	for key, value := range d.Parts {
		list, isNodes := strings.CutPrefix(key, nodePrefix)
		if !isNodes {
			blocks[key] = value
			continue
		}
		hosts, err := fleet.ExpandHosts(list)
		if len(value) == markLength {
			value = strings.Repeat(value, len(hosts))
		}
		if err != nil || len(value) != markLength*len(hosts) || len(nodes)+len(hosts) > fleet.MaxHosts {
			return nil, nil, false
		}
		slices.SortFunc(hosts, func(a, b fleet.Host) int { return fleet.CompareNames(a.Name, b.Name) })
		for i, host := range hosts {
			nodes[host.Name] = value[i*markLength:][:markLength]
		}
	}
	return nodes, blocks, len(d.Parts) > 0
}

type change struct {
	verb  string
	names []string
}

func compare(now, earlier map[string]string) []change {
	var changed, added, removed []string
	for name, mark := range now {
		if earlierMark, existed := earlier[name]; !existed {
			added = append(added, name)
		} else if mark != earlierMark {
			changed = append(changed, name)
		}
	}
	for name := range earlier {
		if _, exists := now[name]; !exists {
			removed = append(removed, name)
		}
	}
	changes := []change{{"changed", changed}, {"was added", added}, {"was removed", removed}}
	for _, c := range changes {
		slices.SortFunc(c.names, fleet.CompareNames)
	}
	return slices.DeleteFunc(changes, func(c change) bool { return len(c.names) == 0 })
}
