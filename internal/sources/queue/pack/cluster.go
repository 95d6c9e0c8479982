package pack

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/sources/queue/scheduler"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
)

// cluster is the nodes, sorted into kinds, with the room that they have left.
type cluster struct {
	now   time.Time
	nodes []node
	kinds []*kind
	index scheduler.Index
	// places has each node's place in nodes. resources has the place in a vector of each resource that some job asks for.
	places    map[*scheduler.Node]int
	resources map[string]int
	// These hold the names that some node has.
	partitions, reservations map[string]bool
	// matching caches the kinds that are in a partition and meet a constraint.
	matching map[[2]string][]*kind
	// visits numbers the attempts and their chunks, so that a node can tell which have used it.
	visits int
}

// kind is nodes that no waiting job can tell apart. Its Node is any one of them.
type kind struct {
	*Node
	size vector
	// nodes is by Use, with the cheapest first. Of the Idle and the Off, those before unclaimed are claimed.
	nodes     [uses][]*node
	unclaimed [Off + 1]int
	// open has the nodes that may have room left: first those with running jobs, then those that waiting jobs have claimed.
	open [2][]*node
	// closed counts the nodes in open that are no longer tried.
	closed int
}

type node struct {
	*Node
	index int
	kind  *kind
	free  vector
	// isClaimed says that an Idle or an Off node is needed.
	isClaimed bool
	pin       pin
	// misses counts the groups that have found no room on the node.
	misses int
	// attempt and chunk are the last that used it.
	attempt, chunk int
}

// pin says whether a like node could take the place of a claimed one.
type pin uint8

const (
	anyLike pin = iota
	chosen
	named
)

// vector has an amount of each resource.
type vector []int64

// The CPUs come first in a vector.
const cpus = 0

// maxMisses keeps a long queue from trying every job on every node that is nearly full.
const maxMisses = 128

func (n *node) isClosed() bool { return n.free[cpus] <= 0 || n.misses > maxMisses }

// plenty stands for a size that the scheduler does not give.
const plenty = 1 << 60

func newCluster(now time.Time, nodes []Node, groups []Group) *cluster {
	c := &cluster{
		now: now, nodes: make([]node, len(nodes)), places: make(map[*scheduler.Node]int, len(nodes)), resources: map[string]int{scheduler.CPUs: cpus},
		partitions: map[string]bool{}, reservations: map[string]bool{}, matching: map[[2]string][]*kind{},
	}
	matters, kinds, listed := c.survey(groups), map[string]*kind{}, make([]scheduler.Node, len(nodes))
	for i := range nodes {
		n, key := &nodes[i], kindKey(&nodes[i], matters)
		if kinds[key] == nil {
			kinds[key] = &kind{Node: n, size: c.sizeOf(n)}
			c.kinds = append(c.kinds, kinds[key])
		}
		k := kinds[key]
		c.nodes[i], listed[i].Name, c.places[&listed[i]] = node{Node: n, index: i, kind: k, free: slices.Clone(k.size)}, n.Name, i
		k.nodes[n.Use] = append(k.nodes[n.Use], &c.nodes[i])
		if n.Use == Shared {
			k.open[0] = append(k.open[0], &c.nodes[i])
			for name, resource := range c.resources {
				c.nodes[i].free[resource] -= n.Used[name]
			}
		}
		for _, partition := range n.Partitions {
			c.partitions[partition] = true
		}
		for _, r := range n.Reservations {
			c.reservations[r.Name] = true
		}
	}
	for _, k := range c.kinds {
		slices.SortStableFunc(k.nodes[Off], func(a, b *node) int { return cmp.Compare(a.Cost, b.Cost) })
	}
	c.index = scheduler.NewIndex(listed)
	return c
}

// survey numbers the resources that are asked for. It returns the test of whether a difference between nodes in a
// resource, a feature or a partition matters. The fewer do, the more nodes the planner can choose from. While any
// jobs are being probed for, all do, since such jobs want something that is not known.
func (c *cluster) survey(groups []Group) (matters func(name string) bool) {
	names, prefixes, isProbing := map[string]bool{}, map[string]bool{}, false
	var noteFeatures func(scheduler.Constraint)
	noteFeatures = func(constraint scheduler.Constraint) {
		names[constraint.Feature] = true
		for _, part := range slices.Concat(constraint.AllOf, constraint.AnyOf) {
			noteFeatures(part)
		}
	}
	noteAmounts := func(amounts scheduler.Amounts) {
		for name, amount := range amounts {
			if _, isKnown := c.resources[name]; !isKnown && amount > 0 {
				c.resources[name] = len(c.resources)
			}
		}
	}
	for _, g := range groups {
		prefixes[g.Request.GroupBy], isProbing = true, isProbing || g.Probes > 0
		for _, choice := range g.Request.Choices {
			for i := range choice {
				chunk := &choice[i]
				names[chunk.Partition] = true
				noteFeatures(chunk.Constraint)
				noteAmounts(chunk.PerNode)
				noteAmounts(chunk.Has)
				for _, quota := range chunk.Quotas {
					noteFeatures(quota.Constraint)
				}
				for _, part := range chunk.Parts {
					noteAmounts(part.Each)
				}
			}
		}
	}
	return func(name string) bool {
		_, isResource := c.resources[name]
		prefix, _, _ := strings.Cut(name, "=")
		return isProbing || isResource || names[name] || prefixes[prefix]
	}
}

// labelName stands for the nodes' labels in a test of what matters. No job can ask for it.
const labelName = " label"

func kindKey(n *Node, matters func(string) bool) string {
	var sizes []string
	for name, amount := range n.Size {
		if matters(name) {
			sizes = append(sizes, name+"="+strconv.FormatInt(amount, 10))
		}
	}
	slices.Sort(sizes)
	return fmt.Sprint(n.IsForeign, n.IsReserved, n.Threads, len(n.Partitions) > 0, phrase.If(matters(labelName), n.Label), sizes,
		collect.Filter(n.Partitions, matters), slices.Sorted(slices.Values(collect.Filter(n.Features, matters))),
		collect.Map(n.Reservations, func(r *scheduler.Reservation) string { return r.Name }))
}

func (c *cluster) sizeOf(n *Node) vector {
	size := make(vector, len(c.resources))
	for name, resource := range c.resources {
		size[resource] = n.Size[name]
		if size[resource] <= 0 && (name == scheduler.CPUs || name == scheduler.Memory) {
			size[resource] = plenty
		}
	}
	return size
}

// named returns the nodes that have some names, and whether each name is a node's.
func (c *cluster) named(names []string) (nodes []*node, areAll bool) {
	for _, name := range names {
		if found := c.index.Find(name); found != nil {
			nodes = append(nodes, &c.nodes[c.places[found]])
		}
	}
	return nodes, len(nodes) == len(names)
}

func (c *cluster) claim(n *node, pin pin) {
	n.isClaimed, n.pin = true, max(n.pin, pin)
	for k := n.kind; k.unclaimed[n.Use] < len(k.nodes[n.Use]) && k.nodes[n.Use][k.unclaimed[n.Use]].isClaimed; {
		k.unclaimed[n.Use]++
	}
}

// tidy drops the closed nodes from the open lists, once the group that has places in those lists is done.
func (c *cluster) tidy(j *job) {
	for _, k := range c.kinds {
		if 2*k.closed > len(k.open[0])+len(k.open[1]) {
			k.open[0], k.open[1], k.closed = slices.DeleteFunc(k.open[0], (*node).isClosed), slices.DeleteFunc(k.open[1], (*node).isClosed), 0
		}
	}
	j.choices, j.ruledOut = nil, nil
}
