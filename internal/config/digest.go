package config

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/util/collect"
)

// Digest is a hash of what a configuration means. Comments, layout, file names, order and secret attributes do not
// affect it, so it is the same under Input.WithoutSecrets. It may be stored: later versions of napctl give the same
// digest for the same configuration.
type Digest struct {
	// Whole decides whether two configurations are the same, together with FollowsFiles.
	Whole string `json:"whole"`
	// FollowsFiles says that changes_need_apply is false, which Whole does not tell from unset. It is nil in a digest
	// from format 1, and is then not compared.
	FollowsFiles *bool `json:"follows_files,omitempty"`
	// Parts lets Changes name what differs. It takes at most four bytes for each node, plus the host lists.
	Parts map[string]string `json:"parts,omitempty"`
}

// In Parts, a key is a block's name as messages give it, and the value is the block's short hash. A key that starts
// with nodePrefix has a host list. Its value is either one short hash for all of those nodes, or one for each node in
// the order of fleet.CompareNames.
const (
	nodePrefix      = "node "
	shortHashBytes  = 3
	shortHashLength = 4
	// Fewer equal nodes than this are not worth a key of their own.
	leastShared = 8
)

func (s sum) short() string { return base64.RawURLEncoding.EncodeToString(s[:shortHashBytes]) }

// Digest computes the digest at each call, in time linear in the site's size.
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

// digest is Digest, but includes the discovered nodes.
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
		parts[key] = d.blocks[key].short()
	}
	shorts, counts := make([]string, len(s.Fleet.Nodes)), map[string]int{}
	for i := range s.Fleet.Nodes {
		node := &s.Fleet.Nodes[i]
		value := d.node(node)
		add(nodePrefix+node.Name, value)
		shorts[i] = value.short()
		counts[shorts[i]]++
	}

	sharing := map[string][]string{}
	var others, otherShorts []string
	for i, short := range shorts {
		if name := s.Fleet.Nodes[i].Name; counts[short] >= leastShared {
			sharing[short] = append(sharing[short], name)
		} else {
			others, otherShorts = append(others, name), append(otherShorts, short)
		}
	}
	for short, names := range sharing {
		parts[nodePrefix+fleet.FoldHosts(names)] = short
	}
	if len(others) > 0 {
		parts[nodePrefix+fleet.FoldHosts(others)] = strings.Join(otherShorts, "")
	}
	return Digest{Whole: hex.EncodeToString(whole.Sum(nil)), FollowsFiles: new(s.Settings.followsFiles()), Parts: parts}
}

// Changes says what differs from an earlier digest, in clauses such as `node worker[001-004] changed` and `demand "x"
// was added`. Clauses about nodes come first. It is empty exactly when the two mean the same.
func (d Digest) Changes(earlier Digest) []string {
	if d.Whole == earlier.Whole {
		if d.FollowsFiles != nil && earlier.FollowsFiles != nil && *d.FollowsFiles != *earlier.FollowsFiles {
			return []string{"settings changed"}
		}
		return nil
	}
	nodes, blocks, readable := d.shortHashes()
	earlierNodes, earlierBlocks, earlierReadable := earlier.shortHashes()
	var clauses []string
	if readable && earlierReadable {
		compare(nodes, earlierNodes, func(names []string, verb string) {
			clauses = append(clauses, nodePrefix+diag.Names(names)+" "+verb)
		})
		compare(blocks, earlierBlocks, func(names []string, verb string) {
			for _, name := range names {
				clauses = append(clauses, name+" "+verb)
			}
		})
	}
	if len(clauses) == 0 { // Two short hashes may collide.
		return []string{"the configuration changed"}
	}
	return clauses
}

// shortHashes returns the short hash of each node and of each other block, and whether Parts is well formed.
func (d Digest) shortHashes() (nodes, blocks map[string]string, ok bool) {
	nodes, blocks = map[string]string{}, map[string]string{}
	for key, value := range d.Parts {
		list, isNodes := strings.CutPrefix(key, nodePrefix)
		if !isNodes {
			blocks[key] = value
			continue
		}
		hosts, err := fleet.ExpandHosts(list)
		if len(value) == shortHashLength {
			value = strings.Repeat(value, len(hosts))
		}
		if err != nil || len(value) != shortHashLength*len(hosts) || len(nodes)+len(hosts) > fleet.MaxHosts {
			return nil, nil, false
		}
		slices.SortFunc(hosts, func(a, b fleet.Host) int { return fleet.CompareNames(a.Name, b.Name) })
		for i, host := range hosts {
			nodes[host.Name] = value[i*shortHashLength:][:shortHashLength]
		}
	}
	return nodes, blocks, len(d.Parts) > 0
}

// compare calls report with the sorted names that have changed, were added and were removed, unless there are none.
func compare(now, earlier map[string]string, report func(names []string, verb string)) {
	byVerb := map[string][]string{}
	for name, short := range now {
		if earlierShort, existed := earlier[name]; !existed {
			byVerb["was added"] = append(byVerb["was added"], name)
		} else if short != earlierShort {
			byVerb["changed"] = append(byVerb["changed"], name)
		}
	}
	for name := range earlier {
		if _, exists := now[name]; !exists {
			byVerb["was removed"] = append(byVerb["was removed"], name)
		}
	}
	for _, verb := range slices.Sorted(maps.Keys(byVerb)) {
		report(slices.SortedFunc(slices.Values(byVerb[verb]), fleet.CompareNames), verb)
	}
}

// sum is the hash of a record.
type sum [sha256.Size]byte

// record is an unambiguous encoding of named values, for hashing. A zero value is left out, so a field that a later
// version adds changes no hash until a configuration sets it.
type record []byte

func (r record) sum() sum { return sha256.Sum256(r) }

// always writes a value even if it is empty.
func (r record) always(name, value string) record {
	r = append(binary.AppendUvarint(r, uint64(len(name))), name...)
	return append(binary.AppendUvarint(r, uint64(len(value))), value...)
}

func (r record) text(name, value string) record {
	if value == "" {
		return r
	}
	return r.always(name, value)
}

func (r record) number(name string, value int64) record {
	if value == 0 {
		return r
	}
	return r.always(name, strconv.FormatInt(value, 10))
}

func (r record) optional(name string, value *int) record {
	if value == nil {
		return r
	}
	return r.always(name, strconv.Itoa(*value))
}

func (r record) flag(name string, value bool) record {
	if !value {
		return r
	}
	return r.always(name, "")
}

func (r record) list(name string, values []string) record {
	for _, value := range values {
		r = r.always(name, value)
	}
	return r
}

// unordered writes the record of each item, sorted so that the order of the items does not matter.
func unordered[T any](r record, name string, items []T, write func(T) record) record {
	records := collect.Map(items, write)
	slices.SortFunc(records, func(a, b record) int { return bytes.Compare(a, b) })
	for _, item := range records {
		r = r.always(name, string(item))
	}
	return r
}

func (r record) floats(name string, values ...float64) record {
	bits := make([]byte, 0, 8*len(values))
	for _, value := range values {
		bits = binary.BigEndian.AppendUint64(bits, math.Float64bits(value))
	}
	return r.always(name, string(bits))
}

func amountsRecord[T int64 | float64](r record, name string, amounts map[string]T) record {
	for _, resource := range slices.Sorted(maps.Keys(amounts)) {
		r = r.always(name+" "+resource, fmt.Sprint(amounts[resource]))
	}
	return r
}
