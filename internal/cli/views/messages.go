package views

import (
	"fmt"
	"io"

	"github.com/napctl/napctl/internal/config"
)

// Diagnostics shows errors and warnings about the configuration.
func Diagnostics(out io.Writer, diagnostics config.Diagnostics) {
	p := &page{}
	for _, d := range diagnostics {
		label, place := red.Render("Error:"), ""
		if d.Warning {
			label = yellow.Render("Warning:")
		}
		switch {
		case d.Column > 0:
			place = fmt.Sprintf("%s:%d:%d: ", d.File, d.Line, d.Column)
		case d.Line > 0:
			place = fmt.Sprintf("%s:%d: ", d.File, d.Line)
		case d.File != "":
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
