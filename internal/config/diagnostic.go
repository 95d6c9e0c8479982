package config

import (
	"fmt"
	"strings"

	"github.com/napctl/napctl/internal/config/internal/diag"
)

// Diagnostic is one error or warning.
type Diagnostic struct {
	Warning bool
	// Summary names the fault in a few words. Detail is whole sentences that
	// explain it and say what to do.
	Summary, Detail string
	// File is relative to the configuration's directory, or is a variables file
	// as it was given. It is empty for a fault that is in no file.
	File string
	// Line and Column count from 1, and are 0 where they do not apply.
	Line, Column int
}

// String returns "file:line:column: summary: detail", less the parts that do not apply.
func (d Diagnostic) String() string {
	place := d.File
	for _, number := range []int{d.Line, d.Column} {
		if number > 0 {
			place += fmt.Sprint(":", number)
		}
	}
	if place != "" {
		place += ": "
	}
	if d.Warning {
		place += "warning: "
	}
	return place + d.Summary + ": " + d.Detail
}

// Diagnostics is sorted by file, line and column.
type Diagnostics []Diagnostic

// Error returns one line for each diagnostic.
func (ds Diagnostics) Error() string {
	lines := make([]string, len(ds))
	for i, d := range ds {
		lines[i] = d.String()
	}
	return strings.Join(lines, "\n")
}

func fromProblems(problems []diag.Diagnostic) Diagnostics {
	var ds Diagnostics
	for _, p := range problems {
		ds = append(ds, Diagnostic{p.Warning, p.Summary, p.Detail, p.File, p.Line, p.Column})
	}
	return ds
}
