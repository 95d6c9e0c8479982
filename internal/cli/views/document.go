package views

import (
	"bytes"
	_ "embed" // for the page
	"encoding/base64"
	"html/template"

	"github.com/napctl/napctl/internal/cli/views/chart"
)

//go:embed document.html
var documentTemplate string

// document is a web page that needs no other file, and has no script.
type document struct {
	Title, Lead string
	Headlines   []headline
	Tables      []documentTable
	Notes       []string
	Plots       []plot
}

// headline is a figure in large type.
type headline struct{ Figure, Caption string }

type documentTable struct {
	// Title may be empty.
	Title  string
	Header []string
	Rows   [][]string
}

// plot is a chart with the text that the page shows above it.
type plot struct {
	chart.Chart
	Title, Note string
}

// Image returns the chart as a data URL.
func (p plot) Image() template.URL {
	return template.URL("data:image/svg+xml;base64," + base64.StdEncoding.EncodeToString(p.SVG()))
}

func (d document) html() ([]byte, error) {
	var out bytes.Buffer
	err := template.Must(template.New("").Parse(documentTemplate)).Execute(&out, d)
	return out.Bytes(), err
}
