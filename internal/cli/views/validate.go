package views

import (
	"cmp"

	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control/diagnose"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
)

// connectionRow is the part of a result that blocks must share to share a row. name is set only for a block that does not
// belong to a node, such as a queue.
type connectionRow struct{ result, name, block, detail string }

// writeConnections gives one row to the blocks that had the same result, and one to the blocks that have the same warning.
func writeConnections(p *page, all []diagnose.Connection) {
	var rows groups[connectionRow, string]
	for _, c := range all {
		row := connectionRow{result: green.Render("ok"), name: phrase.If(c.Block == "", c.Name), block: c.Block, detail: c.Detail}
		if c.HasFailed() {
			row.result = red.Render(string(c.Fault))
		} else if c.Fault != "" {
			row.result = faint.Render(string(c.Fault))
		}
		rows.add(row, c.Name)
	}
	for _, c := range all {
		for _, warning := range c.Warnings {
			rows.add(connectionRow{result: yellow.Render("warning"), block: c.Block, detail: warning}, c.Name)
		}
	}
	table := [][]string{heading("RESULT", "NODES", "BLOCK", "DETAIL")}
	for _, row := range rows.keys {
		nodes := printable(row.name)
		if row.block != "" {
			nodes = p.fold(rows.items[row])
		}
		table = append(table, []string{row.result, nodes, printable(row.block), p.clip(row.detail)})
	}
	p.line("")
	p.table("", table)
	p.line("")
	writeConnectionCounts(p, all)
}

func writeConnectionCounts(p *page, all []diagnose.Connection) {
	hasFailed, warnings := map[bool]int{}, 0
	for _, c := range all {
		warnings += len(c.Warnings)
		if c.Fault != diagnose.Untried {
			hasFailed[c.HasFailed()]++
		}
	}
	p.line("%d answered, %d failed%s. Nothing was switched.", hasFailed[false], hasFailed[true], phrase.If(warnings > 0, ", "+count(warnings, "warning")))
}

type connectionJSON struct {
	Name     string         `json:"name"`
	Block    string         `json:"block,omitempty"`
	OK       bool           `json:"ok"`
	Fault    diagnose.Fault `json:"fault,omitempty"`
	Detail   string         `json:"detail,omitempty"`
	Warnings []string       `json:"warnings,omitempty"`
}

func newConnectionJSON(c diagnose.Connection) connectionJSON {
	return connectionJSON{c.Name, c.Block, c.Fault == "", c.Fault, c.Detail, c.Warnings}
}

// Validation is the result of `napctl validate`.
type Validation struct {
	// Site is nil if there are errors.
	Site        *config.Site
	Diagnostics config.Diagnostics
	// Connections is set by --connect.
	Connections []diagnose.Connection
}

// Validated says whether the configuration is valid. The caller has already shown the diagnostics, with Diagnostics.
func (t Text) Validated(v Validation) error {
	p := t.page()
	if v.Site != nil {
		p.line("%s %s, %s.", green.Render("The configuration is valid:"),
			count(len(v.Site.Fleet.Nodes), "node"), count(len(v.Site.Demands), "demand"))
	}
	if len(v.Connections) > 0 {
		writeConnections(p, v.Connections)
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

// Validated writes the result and the diagnostics.
func (j JSON) Validated(v Validation) error {
	diagnostics := collect.Map(v.Diagnostics, func(d config.Diagnostic) diagnosticJSON {
		return diagnosticJSON{cmp.Or(phrase.If(d.Warning, "warning"), "error"), d.Summary, d.Detail, d.File, d.Line, d.Column}
	})
	return j.write(struct {
		FormatVersion int              `json:"format_version"`
		Valid         bool             `json:"valid"`
		Diagnostics   []diagnosticJSON `json:"diagnostics"`
		Connections   []connectionJSON `json:"connections,omitempty"`
	}{formatVersion, v.Site != nil, diagnostics, collect.Map(v.Connections, newConnectionJSON)})
}
