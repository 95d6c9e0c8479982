// Package config reads a directory of HCL files into the types of package fleet, which package planner works on.
// The language is described in docs/reference/configuration.md.
package config

import (
	"errors"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/util/collect"
)

// Input says what to load.
type Input struct {
	// Dir holds the *.hcl files. Empty means the working directory.
	Dir string
	// Vars holds "name=value" items, as --var gives them. They override VarFiles.
	Vars []string
	// VarFiles are in HCL, or in JSON if named *.json. A relative path starts at Dir.
	// Later files override earlier files, and all of them override Environ.
	VarFiles []string
	// Environ is in the form of os.Environ. It supplies NAPCTL_VAR_name and env().
	Environ []string
	// Kinds are the labels that power and provider blocks may have.
	Kinds []fleet.ProviderKind
}

// Site is a configuration with no errors. Its nodes, demands and limits are sorted by fleet.CompareNames.
type Site struct {
	// Fleet has the declared nodes. It lacks the nodes that discover blocks would find.
	Fleet    *fleet.Fleet
	Demands  []fleet.Demand
	Warnings Diagnostics
}

// Load reads the *.hcl files of in.Dir. It touches no device.
// Its error is a Diagnostics with every error and warning. No diagnostic quotes a sensitive value.
func Load(in Input) (*Site, error) {
	site, err := config.Load(config.Input{Dir: in.Dir, Vars: in.Vars, VarFiles: in.VarFiles, Environ: in.Environ, Kinds: in.Kinds})
	if diagnostics, ok := errors.AsType[config.Diagnostics](err); ok {
		return nil, publicDiagnostics(diagnostics)
	} else if err != nil {
		return nil, err
	}
	return &Site{Fleet: site.Fleet, Demands: site.Demands, Warnings: publicDiagnostics(site.Warnings)}, nil
}

// Diagnostic is one error or warning.
type Diagnostic struct {
	Warning bool
	// Summary names the fault in a few words. Detail explains it and says what to do.
	Summary, Detail string
	// File is relative to Input.Dir, or is an item of Input.VarFiles. It is empty for a fault that is in no file.
	File string
	// Line and Column count from 1, and are 0 where they do not apply.
	Line, Column int
}

// String returns "file:line:column: summary: detail", without the parts that do not apply.
func (d Diagnostic) String() string {
	internal := config.Diagnostic{Warning: d.Warning, Summary: d.Summary, Detail: d.Detail}
	internal.File, internal.Line, internal.Column = d.File, d.Line, d.Column
	return internal.String()
}

// Diagnostics is sorted by file, line and column.
type Diagnostics []Diagnostic

// Error returns one line for each diagnostic.
func (ds Diagnostics) Error() string {
	return strings.Join(collect.Map(ds, Diagnostic.String), "\n")
}

func publicDiagnostics(internal config.Diagnostics) (ds Diagnostics) {
	for _, d := range internal {
		ds = append(ds, Diagnostic{d.Warning, d.Summary, d.Detail, d.File, d.Line, d.Column})
	}
	return ds
}
