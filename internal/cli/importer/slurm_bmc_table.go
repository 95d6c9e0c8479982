package importer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/nodeset"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/table"
)

// looseHeadings has headings that mean a column only in a table of BMCs, without their punctuation. They are tried in order, if
// the table lacks the headings of an inventory.
var looseHeadings = map[string][][]string{
	"bmc_address":  {{"oob", "oobip", "oobaddress"}, {"managementip", "managementaddress", "mgmtip", "mgmtaddress"}, {"address", "addr", "ip", "ipaddress"}},
	"bmc_user":     {{"user", "username", "login"}},
	"bmc_password": {{"password", "pass", "passwd"}},
}

// webAddress is a BMC's address as people copy it from a browser.
var webAddress = regexp.MustCompile(`(?i)^https?://([^/:@]+|\[[^/@]+\])/?$`)

// readBMCTable fills byNode. No fault quotes a heading or an address: a table may lack its header, or have its cells out of line,
// and either could then be a password.
func (f bmcFinder) readBMCTable() error {
	t, err := readTable(f.Table)
	if err != nil {
		return err
	}
	positions := f.bmcColumns(t)
	if len(f.faults) > 0 {
		return f.faults
	}
	passwords := map[string]bool{}
	for _, cells := range t.Rows {
		passwords[row{cells: cells.Cells, positions: positions}.raw("bmc_password")] = true
	}
	aliases := f.nodesByShortName()
	for _, cells := range t.Rows {
		r := row{site: f.site, at: Place{f.Table, cells.Line}, cells: cells.Cells, positions: positions}
		if b, isGiven := bmcOf(r, passwords); isGiven {
			for _, name := range r.hosts(r.at, "the node's name", r.raw("name")) {
				f.addRow(name, b, aliases)
			}
		}
	}
	if len(f.byNode) == 0 && len(f.faults) == 0 {
		f.reject(Place{File: f.Table}, "no row gives an address for a node of Slurm's, such as %s: check the names, and that it is the right file", f.compute[0])
	}
	return nil
}

// bmcColumns returns the positions of the columns that matter. It ignores the others, so that a whole inventory will do.
func (f bmcFinder) bmcColumns(t *table.Table) map[string]int {
	positions, at := map[string]int{}, Place{f.Table, t.HeaderLine}
	find := func(column string, matches func(heading string) bool) bool {
		var found []int
		for i, heading := range t.Columns {
			if matches(heading) {
				found, positions[column] = append(found, i), i
			}
		}
		if len(found) > 1 {
			f.reject(at, "the columns %q and %q both mean %s: rename one", t.Columns[found[0]], t.Columns[found[1]], column)
		}
		return len(found) > 0
	}
	for _, column := range []string{"name", "bmc_address", "bmc_user", "bmc_password"} {
		if find(column, func(heading string) bool { return columnOf(heading) == column }) {
			continue
		}
		for _, headings := range looseHeadings[column] {
			if find(column, func(heading string) bool { return slices.Contains(headings, punctuation.ReplaceAllString(heading, "")) }) {
				f.note(at, "", "the column %q is taken as %s: check that it is the BMC's, and not the node's own", t.Columns[positions[column]], column)
				break
			}
		}
	}
	_, hasName := positions["name"]
	if _, hasAddress := positions["bmc_address"]; !hasName || !hasAddress {
		f.reject(at, `the table needs a header with a column "node" and a column "bmc": add one, or rename the columns`)
	}
	return positions
}

// bmcOf returns false for a row that has no address, or a fault.
func bmcOf(r row, passwords map[string]bool) (bmc, bool) {
	if cell := r.raw("bmc_address"); cell == "" || placeholderCell.MatchString(cell) {
		return bmc{}, false
	}
	b := r.bmc()
	b.address, b.hidesUser = webAddress.ReplaceAllString(b.address, "$1"), true
	_, _, isValid := hostAndPort(b.address)
	switch {
	case r.raw("name") == "":
		r.reject(r.at, "this row has an address and no node: add the node, or remove the row")
	case passwords[b.address] || passwords[r.raw("name")]:
		r.reject(r.at, "this row's node or address is also a password in the table: check that its cells are in the right columns")
	case !isValid:
		r.reject(r.at, "the address must be a host or host:port, such as 10.0.1.7 or n7-bmc, with no login or path")
	default:
		return b, true
	}
	return bmc{}, false
}

// nodesByShortName indexes Slurm's nodes by their names in lower case, with no domain.
func (f bmcFinder) nodesByShortName() map[string][]string {
	index := map[string][]string{}
	for _, name := range f.compute {
		index[shortName(name)] = append(index[shortName(name)], name)
	}
	return index
}

func shortName(name string) string {
	short, _, _ := strings.Cut(strings.ToLower(name), ".")
	return short
}

// addRow gives a BMC to the node that a name stands for. The address of any other machine is still claimed, so that no node gets it.
func (f bmcFinder) addRow(name string, b bmc, aliases map[string][]string) {
	whole := Place{File: f.Table}
	if _, isNode := f.capacity[name]; !isNode {
		alike := collect.Filter(aliases[shortName(name)], func(node string) bool { return nodeset.IsHost(node, name) })
		if len(alike) != 1 {
			f.note(whole, name, "not carried over, since slurm.conf has no such node%s", phrase.If(f.future[name], " yet"))
			f.claim(name, b)
			return
		}
		name = alike[0]
		f.note(whole, name, "the table's name differs from Slurm's in its domain or its letter case: check that it is the same machine")
	}
	earlier, isListed := f.byNode[name]
	switch {
	case !isListed:
		f.byNode[name] = b
		f.claim(name, b)
	case b.address != earlier.address || b.user != earlier.user || b.password != earlier.password:
		f.reject(b.at, "%s has another address or login at %s: remove one of the rows", name, earlier.at)
	}
}
