package decode

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// Freeze is config.Freeze.
type Freeze struct {
	Name, Reason string
	During       fleet.Schedule
}

var freezeSchema = schema{attributes: []string{"reason"}, blocks: []string{"during"}}

func (l *loader) decodeFreezes(blocks []*syntax.Block) []Freeze {
	var freezes []Freeze
	seen := map[string]diag.Pos{}
	for _, block := range blocks {
		var freeze Freeze
		if len(block.Labels) > 0 {
			freeze.Name, _ = l.uniqueLabel(block, "NAME", seen)
		}
		c := l.contents(block.Body, freezeSchema, "A freeze")
		freeze.Reason, _ = constant(l, c.attribute("reason"), labelType)
		freeze.During = l.decodeSchedule(c.blocks)
		if len(c.blocks) == 0 && !c.meant("during") {
			l.report.Errorf(block.Pos, "Missing during", "A freeze requires a during block. To stop unattended switching with no end, run napctl pause.")
		}
		freezes = append(freezes, freeze)
	}
	slices.SortFunc(freezes, func(a, b Freeze) int {
		// Those with no label are ordered by what they hold.
		return cmp.Or(fleet.CompareNames(a.Name, b.Name), strings.Compare(fmt.Sprint(a), fmt.Sprint(b)))
	})
	return freezes
}
