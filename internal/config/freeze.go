package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// Freeze is a period in which unattended runs switch nothing.
type Freeze struct {
	// Name and Reason may be empty.
	Name, Reason string
	// During has at least one window.
	During fleet.Schedule
}

var freezeBlock = blockType{
	names:  []string{"freeze"},
	decode: decodeFreezes,
	digest: func(d *digester, s *Site) {
		byKey := map[string][]Freeze{}
		for _, f := range s.Freezes {
			key := "a freeze with no name"
			if f.Name != "" {
				key = fmt.Sprintf("freeze %q", f.Name)
			}
			byKey[key] = append(byKey[key], f)
		}
		for key, freezes := range byKey {
			d.add(key, unordered(nil, "freeze", freezes, freezeRecord))
		}
	},
}

func freezeRecord(f Freeze) record {
	return unordered(record{}.text("reason", f.Reason), "during", f.During, windowRecord)
}

var freezeSchema = decode.Schema{Attributes: []string{"reason"}, Blocks: []string{"during"}}

func decodeFreezes(l *loader, blocks []*syntax.Block) {
	seen := map[string]diag.Pos{}
	for _, block := range blocks {
		var freeze Freeze
		if len(block.Labels) > 0 {
			freeze.Name, _ = l.UniqueLabel(block, "NAME", seen)
		}
		body := l.Check(block, freezeSchema, "A freeze")
		freeze.Reason = decode.Label.Value(body, "reason")
		freeze.During = l.during.Decode(body.Blocks)
		if len(body.Blocks) == 0 && !body.Misspells("during") {
			l.Report.Errorf(block.Pos, "Missing during", "A freeze requires a during block. To stop unattended switching with no end, run napctl pause.")
		}
		l.site.Freezes = append(l.site.Freezes, freeze)
	}
	slices.SortFunc(l.site.Freezes, func(a, b Freeze) int {
		// Freezes with no label are ordered by their contents.
		return cmp.Or(fleet.CompareNames(a.Name, b.Name), strings.Compare(fmt.Sprint(a), fmt.Sprint(b)))
	})
}
