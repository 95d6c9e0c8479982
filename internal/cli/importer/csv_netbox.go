package importer

import (
	"html"
	"regexp"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/table"
)

// This file turns a list of devices from NetBox into an inventory like any other. NetBox heads an export with the
// labels of its table, such as "OOB IP", and a file for its own import with the names of its fields, such as "device_type".

var (
	// netboxHeadings are those by which a list is recognised, without their punctuation.
	netboxHeadings = []string{"site", "tenant", "location", "rack", "role", "devicerole", "manufacturer", "type", "devicetype", "ipaddress", "tags"}
	netboxStatuses = []string{"active", "offline", "planned", "staged", "failed", "inventory", "decommissioning"}
	// notInName matches what the name of a device may hold, and that of a node may not.
	notInName = regexp.MustCompile(`[\s\p{Z},\[\]]+`)
)

// netbox is a table of NetBox's, with the position of each heading without its punctuation.
type netbox struct {
	*site
	*table.Table
	path      string
	positions map[string]int
}

// adaptNetBox rewrites a table of NetBox's. It leaves any other as it is.
func (s *site) adaptNetBox(path string, t *table.Table) {
	n := netbox{s, t, path, map[string]int{}}
	for i, heading := range t.Columns {
		n.positions[punctuation.ReplaceAllString(heading, "")] = i
	}
	if !n.isNetBox() {
		return
	}
	for _, row := range t.Rows {
		for i, cell := range row.Cells {
			if cell == "—" || cell == "&mdash;" { // Some versions export the dash that they show for nothing.
				row.Cells[i] = ""
			}
		}
	}
	t.Rows = slices.DeleteFunc(t.Rows, func(row table.Row) bool { return !n.isNode(row) })
	if len(t.Rows) == 0 {
		s.reject(Place{File: path}, "no device has a name and the status Active or Offline: check the filter of the export, and that NetBox's language is English")
	}
	n.nameNodes()
	n.renameColumns()
	n.dropOtherColumns()
}

func (n netbox) has(heading string) bool {
	_, found := n.positions[heading]
	return found
}

func (n netbox) cell(row table.Row, heading string) string {
	if !n.has(heading) {
		return ""
	}
	return row.Cells[n.positions[heading]]
}

// isNetBox reports whether the table comes from NetBox. It requires several signs, since users choose the columns of an export,
// and other spreadsheets have such headings too.
func (n netbox) isNetBox() bool {
	signs := len(collect.Filter(netboxHeadings, n.has))
	hasStatus := slices.ContainsFunc(n.Rows, func(row table.Row) bool {
		return slices.Contains(netboxStatuses, strings.ToLower(n.cell(row, "status")))
	})
	return n.has("name") && (n.has("oobip") || hasStatus && signs > 0 || !n.has("status") && n.has("site") && signs > 2)
}

// isNode reports whether a device becomes a node, and otherwise notes why not. napctl never switches a device that is left out.
func (n netbox) isNode(row table.Row) bool {
	at, name, status := Place{n.path, row.Line}, n.cell(row, "name"), n.cell(row, "status")
	switch {
	case name == "" || name == "Unnamed device":
		n.note(at, "", "this device is not carried over, since it has no name")
	case status == "" || strings.EqualFold(status, "active"):
		return true
	case strings.EqualFold(status, "offline"):
		n.note(at, "", "%.60q is Offline in NetBox, and a demand may switch it on: remove it if it must stay off", name)
		return true
	default:
		n.note(at, "", "%.60q is not carried over, since its status is %.40q", name, status)
	}
	return false
}

// nameNodes makes names that are no host lists, and tells apart the devices that have one name at several sites.
func (n netbox) nameNodes() {
	column, uses := n.positions["name"], map[string]int{}
	for _, row := range n.Rows {
		row.Cells[column] = html.UnescapeString(row.Cells[column]) // NetBox renders this column as HTML.
		uses[row.Cells[column]]++
	}
	for _, row := range n.Rows {
		given := row.Cells[column]
		name := given
		if site := n.cell(row, "site"); uses[given] > 1 && site != "" {
			name += "." + site
		}
		row.Cells[column] = strings.Trim(notInName.ReplaceAllString(name, "-"), "-")
		if row.Cells[column] != given {
			n.note(Place{n.path, row.Line}, "", "the node of the device %.60q is named %.80s", given, row.Cells[column])
		}
	}
}

// renameColumns gives NetBox's columns the headings of an inventory.
func (n netbox) renameColumns() {
	for i, heading := range n.Columns {
		n.Columns[i] = strings.TrimPrefix(heading, "cf_") // A custom field.
	}
	if n.has("region") && !slices.ContainsFunc(n.Columns, func(heading string) bool { return columnOf(heading) == "instance_id" }) {
		n.Columns[n.positions["region"]] = "region of the site"
	}
	if status, found := n.positions["status"]; found {
		for _, row := range n.Rows {
			row.Cells[status] = "" // It has been acted on, and needs no note.
		}
	}
	for _, place := range []string{"site", "rack"} {
		for _, row := range n.Rows {
			if cell := n.cell(row, place); cell != "" {
				row.Cells[n.positions[place]] = place + ":" + strings.Join(strings.Fields(tagSeparators.ReplaceAllString(cell, " ")), " ")
			}
		}
		if n.has(place) {
			n.Columns[n.positions[place]] = "tags"
		}
	}
	if n.has("oobip") && !slices.ContainsFunc(n.Columns, func(heading string) bool { return columnOf(heading) == "bmc_address" }) {
		n.Columns[n.positions["oobip"]] = "bmc_address"
		n.note(Place{n.path, n.HeaderLine}, "", "each OOB IP is taken as a BMC that speaks IPMI: replace the power block of any other device, such as a switch or a PDU")
	}
}

// dropOtherColumns gives one note for them all, since a whole export has dozens.
func (n netbox) dropOtherColumns() {
	var dropped []string
	for i, heading := range n.Columns {
		if columnOf(heading) != "" || !slices.ContainsFunc(n.Rows, func(row table.Row) bool { return row.Cells[i] != "" }) {
			continue
		}
		dropped = append(dropped, heading)
		for _, row := range n.Rows {
			row.Cells[i] = ""
		}
	}
	if len(dropped) > 0 {
		n.note(Place{n.path, n.HeaderLine}, "", "these columns are not carried over: %s", strings.Join(dropped, ", "))
	}
}
