package pbs

import (
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/sources/queue/scheduler"
)

// cluster has what the nodes tell about the meaning of a request. For example, "nodes=fat:ppn=8" names either a host or
// a property, and "select=scratch=4096" asks for either bytes or pieces. It does not change once it is made.
type cluster struct {
	isOpenPBS bool
	// resources has each resource of OpenPBS that some node has, by the name that PBS gives it.
	resources map[string]resourceType
	// features has each feature of any node, and partitions each queue that a node is tied to.
	features, partitions map[string]bool
	// hosts has the name of the node for each vnode, and for each host resource in lower case.
	hosts      map[string]string
	mostVnodes int
	// allTellVmem says that the virtual memory of every node is known. Torque forgets it for a node that is down.
	allTellVmem bool
	// kinds has one of each set of nodes that are alike in the jobs that they take, and in how they are shared.
	kinds []kind
	// sharing is by the name of the node.
	sharing map[string]sharing
}

type kind struct {
	partitions, features []string
	sharing              sharing
}

type resourceType uint8

// Where nodes disagree about a resource, the later type is taken.
const (
	unknown resourceType = iota
	boolean
	number
	size
	word
)

func typeOf(value string) resourceType {
	switch q, isNumber := parseQuantity(value, false); {
	// The summary of a host's vnodes has "0kb" for a size that none of them has.
	case value == various || value == "0kb" || strings.HasPrefix(value, "@"):
		return unknown
	case value == "True" || value == "False":
		return boolean
	case !isNumber:
		return word
	case q.isSize:
		return size
	}
	return number
}

// sharing is a node's attribute of that name.
type sharing struct {
	policy    string
	hasVnodes bool
}

// isExclusive follows the table in pbs_node_attributes(7B). It reports whether a job with a place statement gets the whole host.
func (s sharing) isExclusive(p place) bool {
	switch {
	case s.policy == "ignore_excl":
		return false
	case s.policy == "force_exclhost" || p.isExclHost:
		return true
	case s.hasVnodes:
		return s.policy == "default_exclhost" && !p.isExcl && !p.isShared
	}
	return s.policy == "force_excl" || p.isExcl || !p.isShared && strings.HasPrefix(s.policy, "default_excl")
}

func survey(hosts []host) ([]scheduler.Node, *cluster) {
	c := &cluster{
		resources: map[string]resourceType{}, features: map[string]bool{}, partitions: map[string]bool{},
		hosts: map[string]string{}, sharing: map[string]sharing{}, allTellVmem: true,
	}
	for _, h := range hosts {
		c.addHost(h)
	}
	nodes, seen := make([]scheduler.Node, len(hosts)), map[string]bool{}
	for i, h := range hosts {
		node := h.node()
		// An unset boolean is false.
		for name, resource := range c.resources {
			if resource == boolean && !slices.Contains(node.Features, name+"=True") {
				node.Features = appendNew(node.Features, name+"=False")
			}
		}
		slices.Sort(node.Features)
		for _, feature := range node.Features {
			c.features[feature] = true
		}
		for _, partition := range node.Partitions {
			c.partitions[partition] = true
		}
		c.allTellVmem = c.allTellVmem && node.Size["vmem"] > 0
		shared := c.sharing[h.name]
		key := strings.Join(slices.Concat(node.Partitions, []string{shared.policy}, node.Features), "\n")
		if shared.hasVnodes {
			key += "\nvnodes"
		}
		if !seen[key] {
			seen[key], c.kinds = true, append(c.kinds, kind{node.Partitions, node.Features, shared})
		}
		nodes[i] = node
	}
	return nodes, c
}

func (c *cluster) addHost(h host) {
	c.isOpenPBS = c.isOpenPBS || h.isOpenPBS()
	c.mostVnodes = max(c.mostVnodes, len(h.vnodes))
	// PBS wants the vnodes of a host to agree on this. The first has no CPUs, and may have been left at the default.
	c.sharing[h.name] = sharing{h.vnodes[len(h.vnodes)-1].values["sharing"], h.hasVnodes()}
	for _, vnode := range h.vnodes {
		c.hosts[strings.ToLower(vnode.name)] = h.name
		for key, value := range vnode.values {
			if name, isResource := strings.CutPrefix(key, availablePrefix); name == "host" && isResource {
				c.hosts[strings.ToLower(value)] = h.name
			} else if isResource && name != "vnode" {
				c.resources[name] = max(c.resources[name], typeOf(value))
			}
		}
	}
}

// hostOf returns the name of the node that has a vnode or a host resource. A vnode that is not listed is taken to be named "HOST[0]".
func (c *cluster) hostOf(name string) string {
	if node, isListed := c.hosts[strings.ToLower(name)]; isListed {
		return node
	}
	node, _, _ := strings.Cut(name, "[")
	return node
}

// isExclusive reports whether a chunk keeps other jobs from its nodes. Where those differ, it goes by the job's own word.
func (c *cluster) isExclusive(chunk scheduler.Chunk, p place) bool {
	answers := map[bool]bool{}
	for _, name := range chunk.Among {
		answers[c.sharing[name].isExclusive(p)] = true
	}
	for _, k := range c.kinds {
		isInPartition := slices.Contains(k.partitions, chunk.Partition) || len(k.partitions) == 0 && !c.partitions[chunk.Partition]
		if len(chunk.Among) == 0 && isInPartition && chunk.Constraint.Holds(k.features) {
			answers[k.sharing.isExclusive(p)] = true
		}
	}
	if len(answers) == 1 {
		return answers[true]
	}
	return p.isExcl || p.isExclHost
}

// request translates what some jobs ask for.
func (c *cluster) request(a ask, isInReservation bool) (request scheduler.Request) {
	partition := ""
	if isInReservation {
		request.Reservation = a.queue
	} else if len(c.partitions) > 0 {
		partition = a.queue
	}
	var chunks []scheduler.Chunk
	if a.selection() == "" {
		chunks = c.torqueChunks(a)
	} else {
		p := parsePlace(a.resource("place"))
		chunks = c.selectChunks(a, partition, p)
		request.Arrangement, request.GroupBy = c.arrange(chunks, p)
	}
	for i := range chunks {
		chunks[i].Partition = partition
	}
	request.Choices = [][]scheduler.Chunk{chunks}
	return request
}
