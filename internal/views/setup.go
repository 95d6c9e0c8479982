package views

import (
	"fmt"
	"io"

	"github.com/napctl/napctl/config"
	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/reconcile"
)

// Validation is the verdict on a configuration.
type Validation struct {
	// Site is nil if there are errors.
	Site        *config.Site
	Diagnostics config.Diagnostics
	// Connections is set by --connect.
	Connections []reconcile.Connection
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

// Diagnostics shows errors and warnings about the configuration.
func Diagnostics(out io.Writer, diagnostics config.Diagnostics) {
	p := &page{}
	for _, d := range diagnostics {
		label, place := red.Render("Error:"), ""
		if d.Warning {
			label = yellow.Render("Warning:")
		}
		if d.Line > 0 {
			place = fmt.Sprintf("%s:%d:%d: ", d.File, d.Line, d.Column)
		} else if d.File != "" {
			place = d.File + ": "
		}
		p.line("%s %s\n  %s", label, printable(place+d.Summary), printable(d.Detail))
	}
	_, _ = io.WriteString(out, p.String())
}

// Error shows any other error.
func Error(out io.Writer, err error) {
	_, _ = fmt.Fprintln(out, red.Render("Error:"), printable(err.Error()))
}

// Notice shows what a command is waiting for.
func Notice(out io.Writer, text string) { _, _ = fmt.Fprintln(out, yellow.Render(printable(text))) }

// Formatted lists the files that were not in the canonical layout.
func (t Text) Formatted(changed []string) error {
	p := t.page()
	for _, name := range changed {
		p.line("%s", printable(name))
	}
	return t.show(p)
}

// Formatted lists the files that were not in the canonical layout.
func (j JSON) Formatted(changed []string) error {
	return j.write(struct {
		FormatVersion int      `json:"format_version"`
		Files         []string `json:"files"`
	}{formatVersion, orEmpty(changed)})
}

// Adopted says which nodes changed hands.
func (t Text) Adopted(f *fleet.Fleet, changed []fleet.NodeID, adopted bool) error {
	p := t.page()
	switch {
	case len(changed) == 0 && adopted:
		p.line("No changes: each of these nodes is adopted already, or is always_on.")
	case len(changed) == 0:
		p.line("No changes: none of these nodes is adopted.")
	case adopted:
		p.line("Adopted %s: %s. `napctl plan` shows what would now be stopped.", count(len(changed), "node"), p.names(f, changed))
	default:
		p.line("Gave up %s: %s. napctl adopts a node again when it starts it.", count(len(changed), "node"), p.names(f, changed))
	}
	return t.show(p)
}

// Adopted lists the nodes that changed hands.
func (j JSON) Adopted(f *fleet.Fleet, changed []fleet.NodeID, adopted bool) error {
	return j.write(struct {
		FormatVersion int      `json:"format_version"`
		Adopted       bool     `json:"adopted"`
		Nodes         []string `json:"nodes"`
	}{formatVersion, adopted, f.Names(changed)})
}

// Version says which build this is.
type Version struct {
	Version  string `json:"version"`
	Commit   string `json:"commit"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Version shows the build on one line.
func (t Text) Version(v Version) error {
	p, commit := t.page(), ""
	if v.Commit != "" {
		commit = "commit " + v.Commit + ", "
	}
	p.line("napctl %s (%s%s, %s)", v.Version, commit, v.Go, v.Platform)
	return t.show(p)
}

// Version writes the build's particulars.
func (j JSON) Version(v Version) error {
	return j.write(struct {
		FormatVersion int `json:"format_version"`
		Version
	}{formatVersion, v})
}
