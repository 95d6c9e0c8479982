package main

import (
	"encoding/xml"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/napctl/napctl/internal/testing/peer"
)

// markup is a label that would be more than text to Graphviz, Mermaid or a browser.
const markup = `"]; x -> y [label="\N <b>bold</b> &amp; ` + "`*md*`" + ` #quot; %s |a| \`

// markupSite also has nodes that are named after the words of both languages.
func markupSite(t *testing.T) *site {
	t.Helper()
	return newSite(t, fmt.Sprintf(`
node "end,digraph" {
  power "sim" {}
}
node "n[1-4]" {
  run_needs = any_of("end", "digraph")
  on_needs  = "end"
  power "sim" {}
}
demand %q { needs = at_least(2, "n[1-4]") }`, markup))
}

func TestGraphvizDrawsMarkupAsText(t *testing.T) {
	t.Parallel()
	dot := exec.Command(peer.Program(t, "dot"), "-Tsvg")
	dot.Stdin = strings.NewReader(markupSite(t).run(0, "graph").stdout.String())
	svg, err := dot.Output()
	must(t, err)
	var drawing struct {
		Texts []string `xml:"g>g>text"`
	}
	must(t, xml.Unmarshal(svg, &drawing))
	wantEqual(t, "the drawing's texts", slices.Sorted(slices.Values(drawing.Texts)),
		[]string{markup, "2 of", "any of", "digraph", "end", "n[1-4]", "on"})
}

func TestMermaidGetsMarkupAsEntityCodes(t *testing.T) {
	t.Parallel()
	markupSite(t).run(0, "graph --format mermaid").wantText(`("end"):::off`,
		`[/"#34;]#59; x -#62; y [label#61;#34;#92;N #60;b#62;bold#60;#47;b#62; #38;amp#59; `+
			`#96;#42;md#42;#96; #35;quot#59; #37;s #124;a#124; #92;"/]`)
}
