package views

import (
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/diagnose"
)

// Validation is the verdict on a configuration.
type Validation struct {
	// Site is nil if there are errors.
	Site        *config.Site
	Diagnostics config.Diagnostics
	// Connections is set by --connect.
	Connections []diagnose.Connection
}

// Validated shows the verdict. The diagnostics have gone to Diagnostics.
func (t Text) Validated(v Validation) error {
	p := t.page()
	if v.Site != nil {
		p.line("%s %s, %s.", green.Render("The configuration is valid:"),
			count(len(v.Site.Fleet.Nodes), "node"), count(len(v.Site.Demands), "demand"))
	}
	if len(v.Connections) > 0 {
		p.connections(v.Connections)
	}
	return t.show(p)
}

type diagnosticJSON struct {
	Severity string `json:"severity"`
	Summary  string `json:"summary"`
	Detail   string `json:"detail"`
	File     string `json:"file,omitempty"`
	Line     int    `json:"line,omitempty"`
	Column   int    `json:"column,omitempty"`
}

// Validated writes the verdict and the diagnostics.
func (j JSON) Validated(v Validation) error {
	diagnostics := make([]diagnosticJSON, len(v.Diagnostics))
	for i, d := range v.Diagnostics {
		diagnostics[i] = diagnosticJSON{"error", d.Summary, d.Detail, d.File, d.Line, d.Column}
		if d.Warning {
			diagnostics[i].Severity = "warning"
		}
	}
	return j.write(struct {
		FormatVersion int              `json:"format_version"`
		Valid         bool             `json:"valid"`
		Diagnostics   []diagnosticJSON `json:"diagnostics"`
		Connections   []connectionJSON `json:"connections,omitempty"`
	}{formatVersion, v.Site != nil, diagnostics, newConnectionsJSON(v.Connections)})
}
