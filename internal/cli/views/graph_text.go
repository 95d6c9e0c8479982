package views

import (
	"fmt"
	"strings"
	"unicode"
)

// GraphFormat is a language for drawing graphs.
type GraphFormat string

// The formats.
const (
	DOT     GraphFormat = "dot"
	Mermaid GraphFormat = "mermaid"
)

var (
	fills       = map[string]string{"on": "#a7e3b0", "off": "#e4e4e4", "unknown": "#ffd98a"}
	edgeColours = map[string]string{"on": "#c0392b", "off": "#2471a3"}
)

// Graph writes the vertices and edges.
func (j JSON) Graph(g *Graph, _ GraphFormat) error { return j.write(g) }

// Graph writes the graph for Graphviz or Mermaid.
func (t Text) Graph(g *Graph, format GraphFormat) error {
	p := t.page()
	if format == Mermaid {
		writeMermaid(p, g)
	} else {
		writeDOT(p, g)
	}
	return t.show(p)
}

// Graphviz reads backslash sequences and HTML entities inside quotes.
var dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `&`, `&amp;`)

func writeDOT(p *page, g *Graph) {
	p.line("digraph napctl {\n  node [fontname=\"sans-serif\"];\n  edge [fontname=\"sans-serif\", fontsize=10];")
	for _, v := range g.Vertices {
		look := fmt.Sprintf(`shape=box, style="filled,rounded", fillcolor=%q`, fills[v.Power])
		switch v.Kind {
		case "demand":
			look = "shape=note"
		case "choice":
			look = "shape=diamond, fontsize=10"
		}
		p.line(`  %s [label="%s", %s];`, v.ID, dotEscaper.Replace(printable(v.Label)), look)
	}
	for _, e := range g.Edges {
		look := ""
		if colour := edgeColours[e.Kind]; colour != "" {
			look = fmt.Sprintf(" [label=%q, style=dashed, color=%q, fontcolor=%[2]q]", e.Kind, colour)
		} else if e.Kind == "option" {
			look = " [style=dotted]"
		}
		p.line("  %s -> %s%s;", e.From, e.To, look)
	}
	p.line("}")
}

func writeMermaid(p *page, g *Graph) {
	p.line("flowchart TD")
	for _, v := range g.Vertices {
		shape := map[string]string{"nodes": `("%s"):::` + v.Power, "demand": `[/"%s"/]`, "choice": `{"%s"}`}[v.Kind]
		p.line("  %s"+shape, v.ID, mermaidText(v.Label))
	}
	for _, e := range g.Edges {
		arrow := "-->"
		if edgeColours[e.Kind] != "" {
			arrow = "-.->|" + e.Kind + "|"
		} else if e.Kind == "option" {
			arrow = "-.->"
		}
		p.line("  %s %s %s", e.From, arrow, e.To)
	}
	for _, state := range []string{"on", "off", "unknown"} {
		p.line("  classDef %s fill:%s,color:#000", state, fills[state])
	}
}

// mermaidText writes as entity codes whatever Mermaid might take for HTML or Markdown.
func mermaidText(text string) string {
	var b strings.Builder
	for _, r := range printable(text) {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" -_.,[]", r) {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, "#%d;", r)
		}
	}
	return b.String()
}
