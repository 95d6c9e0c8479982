package importer

import (
	"regexp"

	"github.com/napctl/napctl/internal/util/table"
)

// columnSynonyms holds the other headings of each column. Spaces and punctuation in a heading do not count.
var columnSynonyms = map[string]string{
	"name":          "node, node name, host, host name, server, server name, machine, device",
	"always_on":     "",
	"watts":         "w, watt, idle watts, wattage, power w, power watts, idle power w",
	"standby_watts": "standby w, standby power w, off watts",
	"cost_per_hour": "hourly cost",
	"tags":          "tag, labels, groups, group, roles, role, device role",
	"run_needs":     "needs, depends on, dependencies, requires",
	"on_needs":      "",
	"off_needs":     "",
	"powered_by":    "",
	"cores":         "cpu cores, cpus, vcpus",
	"memory_gb":     "ram gb, mem gb, memory gib, ram gib",
	"memory":        "ram, mem",
	"gpus":          "gpu count",
	"bmc_address":   "bmc, bmc ip, bmc ip address, bmc host, bmc hostname",
	"bmc_user":      "bmc username, bmc login",
	"bmc_password":  "bmc pass",
	"pdu_address":   "pdu, pdu ip, pdu ip address, pdu host, pdu hostname",
	"outlet":        "pdu outlet, pdu port, outlet number",
	"pdu_model":     "pdu type",
	"pdu_community": "community, snmp community, community string",
	"instance_id":   "ec2 instance id, ec2 id",
	"region":        "aws region, ec2 region",
}

var (
	punctuation = regexp.MustCompile(`[^\pL\pN]+`)
	bmcBrand    = regexp.MustCompile(`^(ipmi|idrac|ilo)`)
	ownCapacity = regexp.MustCompile(`^capacity[ _.:]+([a-z]\w*)$`)
)

// capacityPrefix begins the name of a column that holds a resource of the user's own.
const capacityPrefix = "capacity_"

// columnOf returns the column that a heading stands for, or "".
func columnOf(heading string) string {
	if own := ownCapacity.FindStringSubmatch(heading); own != nil {
		return capacityPrefix + own[1]
	}
	return columnsByHeading[bmcBrand.ReplaceAllString(punctuation.ReplaceAllString(heading, ""), "bmc")]
}

var columnsByHeading = func() map[string]string {
	columns := map[string]string{}
	for column, synonyms := range columnSynonyms {
		for _, known := range commaSeparated(column + "," + synonyms) {
			columns[punctuation.ReplaceAllString(known, "")] = column
		}
	}
	return columns
}()

// columns returns the position of each known column, and notes the others. Several may hold tags.
func (s *site) columns(path string, t *table.Table) (positions map[string]int, tags []int) {
	positions = map[string]int{}
	for i, heading := range t.Columns {
		column := columnOf(heading)
		if column == "tags" {
			tags = append(tags, i)
			continue
		}
		if earlier, taken := positions[column]; taken {
			s.reject(Place{File: path}, "the columns %q and %q both mean %s: rename one", t.Columns[earlier], heading, column)
		} else if column != "" {
			positions[column] = i
			continue
		}
		for _, row := range t.Rows {
			if row.Cells[i] != "" {
				s.note(Place{path, row.Line}, "", "the column %q is not one that napctl knows, and is not carried over", heading)
				break
			}
		}
	}
	if _, found := positions["name"]; !found {
		s.reject(Place{File: path}, `no column is headed "name", "node" or "hostname": add a header above the nodes, with at most a title above it`)
	}
	return positions, tags
}
