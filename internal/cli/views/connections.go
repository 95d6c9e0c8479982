package views

import "github.com/napctl/napctl/internal/control/diagnose"

// connectionRow is what blocks have in common that share a line. name is set for a block that is no node's.
type connectionRow struct{ result, name, block, detail string }

// connections gives one line to the blocks that fared alike, and one to those that have the same warning.
func (p *page) connections(all []diagnose.Connection) {
	var rows []connectionRow
	names := map[connectionRow][]string{}
	add := func(row connectionRow, name string) {
		if names[row] == nil {
			rows = append(rows, row)
		}
		names[row] = append(names[row], name)
	}
	for _, c := range all {
		row := connectionRow{result: green.Render("ok"), block: c.Block, detail: c.Detail}
		if c.HasFailed() {
			row.result = red.Render(string(c.Fault))
		} else if c.Fault != "" {
			row.result = faint.Render(string(c.Fault))
		}
		if c.Block == "" {
			row.name = c.Name
		}
		add(row, c.Name)
	}
	for _, c := range all {
		for _, warning := range c.Warnings {
			add(connectionRow{result: yellow.Render("warning"), block: c.Block, detail: warning}, c.Name)
		}
	}
	table := [][]string{heading("RESULT", "NODES", "BLOCK", "DETAIL")}
	for _, row := range rows {
		nodes := printable(row.name)
		if row.block != "" {
			nodes = p.fold(names[row])
		}
		table = append(table, []string{row.result, nodes, printable(row.block), p.clip(row.detail)})
	}
	p.line("")
	p.table("", table)
	p.line("")
	p.connectionCounts(all)
}

func (p *page) connectionCounts(all []diagnose.Connection) {
	counts, warnings, ending := map[bool]int{}, 0, ""
	for _, c := range all {
		warnings += len(c.Warnings)
		if c.Fault != diagnose.Untried {
			counts[c.HasFailed()]++
		}
	}
	if warnings > 0 {
		ending = ", " + count(warnings, "warning")
	}
	p.line("%d answered, %d failed%s. Nothing was switched.", counts[false], counts[true], ending)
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

func newConnectionsJSON(all []diagnose.Connection) (out []connectionJSON) {
	for _, c := range all {
		out = append(out, newConnectionJSON(c))
	}
	return out
}
