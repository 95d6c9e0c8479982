package importer

import (
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/collect"
)

// expr is an HCL template. Its values, the fills, are kept apart from its code, so that fold can compare them from node to node,
// and so that they are escaped in one place.
type expr struct {
	code  string
	fills []fill
}

// fill is a string, or a whole number if bare.
type fill struct {
	text string
	bare bool
}

// hole marks the place of a fill. Escaped text never holds it.
const hole = "\x00"

func code(hcl string) expr { return expr{code: hcl} }

func text(s string) expr { return expr{hole, []fill{{text: s}}} }

func integer(digits string) expr { return expr{hole, []fill{{text: digits, bare: true}}} }

// literal is a string that folding must not turn into a formula.
func literal(s string) expr { return code(`"` + escape(s) + `"`) }

func (e expr) equal(other expr) bool {
	return e.code == other.code && slices.Equal(e.fills, other.fills)
}

func joined(opening, separator, closing string, items []expr) expr {
	var all expr
	codes := make([]string, len(items))
	for i, item := range items {
		codes[i], all.fills = item.code, append(all.fills, item.fills...)
	}
	all.code = opening + strings.Join(codes, separator) + closing
	return all
}

func list(items []expr) expr { return joined("[", ", ", "]", items) }

var hostItem = regexp.MustCompile(`(?:[^,\[]|\[[^\]]*\])+`)

func hostItems(names []string) []expr {
	return collect.Map(hostItem.FindAllString(fleet.FoldHosts(names), -1), text)
}

// need returns a need that is met when all the nodes of any one alternative are on.
func need(alternatives ...[]string) expr {
	if len(alternatives) == 1 {
		items := hostItems(alternatives[0])
		if len(items) == 1 {
			return items[0]
		}
		return list(items)
	}
	var single []string
	var groups []expr
	for _, names := range alternatives {
		if len(names) == 1 {
			single = append(single, names[0])
		} else {
			groups = append(groups, joined("all_of(", ", ", ")", hostItems(names)))
		}
	}
	return joined("any_of(", ", ", ")", append(hostItems(single), groups...))
}

// anyOf returns a need that is met when any one of the nodes is on.
func anyOf(names []string) expr { return need(slices.Collect(slices.Chunk(names, 1))...) }

// escape returns s as it stands between quotes.
func escape(s string) string {
	quoted := string(hclwrite.TokensForValue(cty.StringVal(s)).Bytes())
	// HCL's escape for "${" is "$${", which a further "$" before it would upset. The same goes for "%{".
	return strings.NewReplacer("$$${", `\u0024$${`, "%%%{", `\u0025%%{`).Replace(quoted[1 : len(quoted)-1])
}

// filled returns the code with each hole filled by form.
func (e expr) filled(form func(i int) string) string {
	var out strings.Builder
	for i, part := range strings.Split(e.code, hole) {
		if i > 0 {
			out.WriteString(form(i - 1))
		}
		out.WriteString(part)
	}
	return out.String()
}

func (e expr) String() string {
	return e.filled(func(i int) string {
		if e.fills[i].bare {
			return e.fills[i].text
		}
		return literal(e.fills[i].text).code
	})
}
