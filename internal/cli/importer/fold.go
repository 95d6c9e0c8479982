package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/util/collect"
)

// Any two nodes fit some formula, so a pattern takes three.
const minRun = 3

// block is a node block. It remembers the first of its nodes in the input.
type block struct {
	label, body string
	first       int
}

// foldedNode is a node whose body is taken apart for comparing.
type foldedNode struct {
	order int
	name  string
	// number is the last one in the name, or -1.
	number int
	body   expr
	// pieces holds the parts of each fill.
	pieces [][]piece
}

// piece is plain text, the node's own name, or a number.
type piece struct {
	text             string
	isName, isNumber bool
	number           int
}

var (
	digitsOrNot = regexp.MustCompile(`\d+|\D+`)
	lastNumber  = regexp.MustCompile(`^(.*?)(\d+)(\D*)$`)
)

// fold returns few blocks that mean the same as one for each node. Nodes share a
// block if their bodies are alike but for their own names, and for numbers that
// rise in step with the number in the name.
func fold(nodes []*node, bodies []expr) []block {
	families := map[string][]*foldedNode{}
	for i, n := range nodes {
		m, family := newFoldedNode(i, n.name, bodies[i])
		families[family] = append(families[family], m)
	}
	runs := map[string][][]*foldedNode{}
	for _, family := range families {
		slices.SortFunc(family, func(a, b *foldedNode) int { return fleet.CompareNames(a.name, b.name) })
		for len(family) > 0 {
			length, body := longestRun(family)
			runs[body], family = append(runs[body], family[:length]), family[length:]
		}
	}
	var blocks []block
	for body, alike := range runs {
		if all := slices.Concat(alike...); !strings.Contains(body, "each.number") || keepsNumbers(all) {
			alike = [][]*foldedNode{all}
		}
		for _, run := range alike {
			first := slices.MinFunc(run, func(a, b *foldedNode) int { return a.order - b.order })
			blocks = append(blocks, block{label(run), body, first.order})
		}
	}
	slices.SortFunc(blocks, func(a, b block) int { return a.first - b.first })
	return blocks
}

func label(members []*foldedNode) string {
	return fleet.FoldHosts(collect.Map(members, func(m *foldedNode) string { return m.name }))
}

// keepsNumbers says whether each.number is every member's number under a common label.
func keepsNumbers(members []*foldedNode) bool {
	hosts, _ := fleet.ExpandHosts(label(members))
	numbers := map[string][]int{}
	for _, host := range hosts {
		numbers[host.Name] = host.Numbers
	}
	return !slices.ContainsFunc(members, func(m *foldedNode) bool {
		given := numbers[m.name]
		return len(given) == 0 || given[len(given)-1] != m.number
	})
}

// newFoldedNode also returns the node's family: a key that is equal for nodes that may be able to share a block.
func newFoldedNode(order int, name string, body expr) (*foldedNode, string) {
	m, family := &foldedNode{order: order, name: name, number: -1, body: body}, []string{body.code, name}
	if parts := lastNumber.FindStringSubmatch(name); parts != nil && len(parts[2]) <= 9 {
		m.number, _ = strconv.Atoi(parts[2])
		family[1] = parts[1] + "[" + parts[3]
	}
	for _, f := range body.fills {
		pieces := splitPieces(f, name)
		m.pieces, family = append(m.pieces, pieces), append(family, "fill")
		for _, p := range pieces {
			switch {
			case p.isName:
				family = append(family, "name")
			case p.isNumber:
				family = append(family, "number")
			default:
				family = append(family, strconv.Quote(p.text))
			}
		}
	}
	return m, strings.Join(family, " ")
}

func splitPieces(f fill, name string) (pieces []piece) {
	parts := []string{f.text}
	// n1 is not in n10.
	if before, after, found := strings.Cut(f.text, name); found && !f.bare && strings.TrimLeft(after, "0123456789") == after {
		parts = []string{before, after}
	}
	for i, part := range parts {
		if i > 0 {
			pieces = append(pieces, piece{text: name, isName: true})
		}
		for _, s := range digitsOrNot.FindAllString(part, -1) {
			number, err := strconv.ParseUint(s, 10, 30)
			pieces = append(pieces, piece{text: s, isNumber: err == nil, number: int(number)})
		}
	}
	return pieces
}

// longestRun returns how many members from the first on share a body, and that body.
func longestRun(family []*foldedNode) (int, string) {
	first, length := family[0], 1
	for length < len(family) && follows(first, family[1], family[length]) {
		length++
	}
	if length < minRun {
		return 1, first.body.String()
	}
	return length, first.body.filled(func(i int) string { return formula(first, family[1], i) })
}

// follows says whether m keeps to the pattern that the first two set.
func follows(first, second, m *foldedNode) bool {
	for i, pieces := range first.pieces {
		for j, p := range pieces {
			want := p.text
			if !p.isNumber {
				continue
			} else if second.pieces[i][j].text != p.text {
				want = fmt.Sprintf("%0*d", width(p), p.number-first.number+m.number)
			}
			if m.pieces[i][j].text != want {
				return false
			}
		}
	}
	return true
}

// width is what a number is padded to, or 0.
func width(p piece) int {
	if len(p.text) > 1 && p.text[0] == '0' {
		return len(p.text)
	}
	return 0
}

// formula writes fill i as an expression of each.name and each.number.
func formula(first, second *foldedNode, i int) string {
	var out, pending, last string
	terms := 0
	for j, p := range first.pieces[i] {
		switch offset := p.number - first.number; {
		case p.isName:
			last = "each.name"
		case !p.isNumber || second.pieces[i][j].text == p.text:
			pending += p.text
			continue
		default:
			last = "each.number"
			if offset > 0 {
				last += fmt.Sprint(" + ", offset)
			} else if offset < 0 {
				last += fmt.Sprint(" - ", -offset)
			}
			if width(p) > 0 {
				last = fmt.Sprintf(`format("%%0%dd", %s)`, width(p), last)
			}
		}
		// A "$" just before the interpolation would escape it.
		escaped := escape(pending)
		bare := strings.TrimRight(escaped, "$")
		out += bare + strings.Repeat(`\u0024`, len(escaped)-len(bare)) + "${" + last + "}"
		pending, terms = "", terms+1
	}
	switch alone := terms == 1 && len(first.pieces[i]) == 1; {
	case first.body.fills[i].bare:
		return cmp.Or(last, pending)
	case alone && strings.HasPrefix(last, "each.number"):
		return "tostring(" + last + ")"
	case alone:
		return last
	default:
		return `"` + out + escape(pending) + `"`
	}
}
