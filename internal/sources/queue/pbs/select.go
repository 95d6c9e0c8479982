package pbs

import (
	"cmp"
	"strings"

	"github.com/napctl/napctl/internal/sources/queue/scheduler"
)

// place is a statement such as "scatter:excl:group=rack".
type place struct {
	arrangement, group           string
	isExcl, isExclHost, isShared bool
}

func parsePlace(text string) (p place) {
	for _, item := range scheduler.Split(text, ":") {
		switch name, value, _ := strings.Cut(item, "="); strings.ToLower(name) {
		case "excl":
			p.isExcl = true
		case "exclhost":
			p.isExclHost = true
		case "shared":
			p.isShared = true
		case "group":
			p.group = value
		default:
			p.arrangement = strings.ToLower(name)
		}
	}
	return p
}

// selection prefers schedselect, which has the defaults of the queue and the server in it. Only a manager is shown it.
func (a ask) selection() string { return cmp.Or(a.values["schedselect"], a.resource("select")) }

// selectChunks reads a statement such as "2:ncpus=8:mem=4gb+1:ngpus=1:model=a100".
func (c *cluster) selectChunks(a ask, partition string, p place) (chunks []scheduler.Chunk) {
	for _, text := range splitOutsideQuotes(a.selection(), '+') {
		chunk := scheduler.Chunk{Parts: []scheduler.Part{{Count: 1, Each: scheduler.Amounts{scheduler.CPUs: 1}}}, LeastNodes: 1, Partition: partition}
		for _, item := range splitOutsideQuotes(text, ':') {
			if name, value, hasValue := strings.Cut(item, "="); hasValue {
				c.addResource(&chunk, a, strings.TrimSpace(name), strings.Trim(value, `"' `))
			} else {
				chunk.Parts[0].Count = max(count(item), 1)
			}
		}
		chunk.IsExclusive = c.isExclusive(chunk, p)
		chunks = append(chunks, chunk)
	}
	if len(chunks) == 0 {
		return c.torqueChunks(a)
	}
	return chunks
}

// addResource passes over a resource that no node has, such as mpiprocs. The scheduler checks only those that
// its own configuration lists, and all booleans.
func (c *cluster) addResource(chunk *scheduler.Chunk, a ask, name, value string) {
	resource := c.resources[name]
	switch name {
	case "host", "vnode":
		chunk.Among, chunk.MostNodes = []string{c.hostOf(value)}, 1
		return
	case "ncpus", "ngpus":
		resource = number
	case "mem":
		resource = size
	}
	amount, isNumber := parseQuantity(value, resource == size)
	isTrue, isBoolean := parseBoolean(value)
	// The server adds up the job's consumable resources, ncpus among them.
	isConsumed := name != resourceName(name) || a.resource(name) != "" || a.resource("ncpus") == ""
	switch {
	case resource == boolean && isBoolean || resource == unknown && strings.EqualFold(value, "true"):
		require(chunk, name+map[bool]string{true: "=True", false: "=False"}[isTrue])
	case resource == unknown:
	// A string may look like a number, as in "rack=12".
	case resource == word || !isNumber || !isConsumed && c.features[name+"="+value]:
		require(chunk, name+"="+value)
	case isConsumed:
		chunk.Parts[0].Each[resourceName(name)] = amount.up()
	case chunk.Has == nil:
		chunk.Has = scheduler.Amounts{name: amount.up()}
	default:
		chunk.Has[name] = amount.up()
	}
}

func require(chunk *scheduler.Chunk, feature string) {
	chunk.Constraint.AllOf = append(chunk.Constraint.AllOf, scheduler.Constraint{Feature: feature})
}

// arrange bounds the nodes of each chunk by a place statement.
func (c *cluster) arrange(chunks []scheduler.Chunk, p place) (arrangement scheduler.Arrangement, groupBy string) {
	isOneHost := p.group == "host" || p.group == "vnode"
	// The scheduler makes do without placement sets if no node is in one.
	if c.resources[p.group] != unknown {
		groupBy = p.group
	}
	for i := range chunks {
		chunk, part := &chunks[i], &chunks[i].Parts[0]
		switch {
		case p.arrangement == "scatter" || p.arrangement == "vscatter" && c.mostVnodes == 1:
			arrangement = scheduler.Scatter
			part.MostPerNode, chunk.LeastNodes, chunk.MostNodes = 1, part.Count, part.Count
		case p.arrangement == "pack" || isOneHost:
			arrangement, chunk.MostNodes = scheduler.Pack, 1
		case p.arrangement == "vscatter":
			part.MostPerNode = c.mostVnodes
		}
	}
	return arrangement, groupBy
}
