package importer

import (
	"cmp"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/napctl/napctl/internal/util/table"
)

// row reads the cells of one line. A cell at fault reads as empty.
type row struct {
	*site
	at         Place
	cells      []string
	positions  map[string]int
	tagColumns []int
	// spellings holds the first tag of each set of look-alikes, for all rows.
	spellings map[string]string
}

var (
	quantity = regexp.MustCompile(`^((?:\d{1,3}(?:\p{Zs}\d{3})+|\d+)(?:[.,]\d+)?(?:[eE][-+]?\d{1,2})?)[\s\p{Zs}]*(\pL*)$`)
	// placeholderCell is what people put in a cell for "nothing". As an address or a name it would pass for a real one.
	placeholderCell = regexp.MustCompile(`(?i)^([-–—?]+|#?n/a|n\.a\.|na|none|null|tbd|unknown|#[a-z/0]+[!?])$`)
	listItem        = regexp.MustCompile(`(?:\[[^\]]*\]|[^,;|\s])+`)
	tagSeparators   = regexp.MustCompile(`[,;|\r\n]`)
	brackets        = regexp.MustCompile(`\[[^\]]*\]`)

	watts     = map[string]float64{"": 1, "w": 1, "kw": 1000}
	gigabytes = map[string]float64{"": 1, "g": 1, "gb": 1, "gib": 1, "mb": 1.0 / 1024, "mib": 1.0 / 1024, "tb": 1024, "tib": 1024}
	unitless  = map[string]float64{"": 1}
)

func (r row) raw(column string) string {
	if i, found := r.positions[column]; found {
		return r.cells[i]
	}
	return ""
}

func (r row) cell(column string) string { return r.unlessPlaceholder(column, r.raw(column)) }

func (r row) unlessPlaceholder(column, cell string) string {
	if placeholderCell.MatchString(cell) {
		r.reject(r.at, "%s holds a placeholder, such as n/a or a dash: fill it in, or leave the cell empty", column)
		return ""
	}
	return cell
}

// number returns a cell's number as HCL, converted by its unit, or "".
func (r row) number(column string, units map[string]float64) string {
	cell := r.cell(column)
	if cell == "" {
		return ""
	}
	parts := quantity.FindStringSubmatch(cell)
	switch {
	case parts == nil || units[strings.ToLower(parts[2])] == 0:
		r.reject(r.at, "%s is not a plain number: write it like 1250 or 12.5, with no sign, currency or thousands separator", column)
	case table.ReadsTwoWays(parts[1]):
		r.reject(r.at, "%s is %s, which could be thousands or a fraction: drop the separator, or add a decimal", column, parts[1])
	case column == "memory" && parts[2] == "":
		r.reject(r.at, "memory has no unit: write it like 64 GB, or head the column memory_gb")
	default:
		n, _ := strconv.ParseFloat(strings.ReplaceAll(strings.Join(strings.Fields(parts[1]), ""), ",", "."), 64)
		return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(n*units[strings.ToLower(parts[2])], 'f', 9, 64), "0"), ".")
	}
	return ""
}

func (r row) isTrue(column string) bool {
	cell := strings.ToLower(r.cell(column))
	yes := slices.Contains([]string{"yes", "y", "true", "1", "x"}, cell)
	if !yes && !slices.Contains([]string{"no", "n", "false", "0", ""}, cell) {
		r.reject(r.at, "%s is neither yes nor no: write one of them", column)
	}
	return yes
}

func (r row) tags() (tags []string) {
	var listed []string
	for _, column := range r.tagColumns {
		listed = append(listed, tagSeparators.Split(r.unlessPlaceholder("tags", r.cells[column]), -1)...)
	}
	for _, tag := range listed {
		tag = strings.TrimSpace(tag)
		if tag != "" && !slices.Contains(tags, tag) {
			tags = append(tags, tag)
			// A demand for one spelling would not keep the other's nodes on.
			key := punctuation.ReplaceAllString(strings.ToLower(norm.NFKC.String(tag)), "")
			r.spellings[key] = cmp.Or(r.spellings[key], tag)
			if r.spellings[key] != tag {
				r.note(r.at, "", "the tags %q and %q are different tags: spell them alike if they mean the same", r.spellings[key], tag)
			}
		}
	}
	return tags
}

// need reads names that are all needed, or alternatives between "|".
func (r row) need(column string) (expr, bool) {
	cell := r.cell(column)
	items := listItem.FindAllString(cell, -1)
	bars := strings.Count(brackets.ReplaceAllString(cell, ""), "|")
	var names []string
	for _, item := range items {
		names = append(names, r.hosts(r.at, column, item)...)
	}
	switch {
	case len(names) == 0:
		return expr{}, false
	case bars == 0:
		return need(names), true
	case bars != len(items)-1:
		r.reject(r.at, `%s mixes a list with "|", which could be read in two ways: use one of them, and write the rest in HCL`, column)
	}
	return anyOf(names), true
}

func (r row) address(column string) string {
	address := r.cell(column)
	if network, err := netip.ParsePrefix(address); err == nil {
		address = network.Addr().String() // An address of an IPAM has the length of its network's prefix.
	}
	if unpadded(address) != address {
		r.reject(r.at, "%s has a number with leading zeros, which could be decimal or octal: take them out", column)
	}
	return address
}
