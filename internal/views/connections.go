package views

import (
	"github.com/napctl/napctl/internal/reconcile"
)

// connections gives one line to the blocks that fared alike.
func (p *page) connections(all []reconcile.Connection) {
	var (
		keys   []reconcile.Connection
		names  = map[reconcile.Connection][]string{}
		counts = map[bool]int{}
	)
	for _, c := range all {
		key := reconcile.Connection{Block: c.Block, Fault: c.Fault, Detail: c.Detail}
		if c.Block == "" {
			key.Name = c.Name
		}
		if names[key] == nil {
			keys = append(keys, key)
		}
		if names[key] = append(names[key], c.Name); c.Fault != reconcile.Untried {
			counts[c.HasFailed()]++
		}
	}
	table := [][]string{heading("RESULT", "NODES", "BLOCK", "DETAIL")}
	for _, key := range keys {
		result, nodes := green.Render("ok"), printable(key.Name)
		if key.HasFailed() {
			result = red.Render(string(key.Fault))
		} else if key.Fault != "" {
			result = faint.Render(string(key.Fault))
		}
		if key.Block != "" {
			nodes = p.fold(names[key])
		}
		table = append(table, []string{result, nodes, printable(key.Block), p.clip(key.Detail)})
	}
	p.line("")
	p.table("", table)
	p.line("\n%d answered, %d failed. Nothing was switched.", counts[false], counts[true])
}

type connectionJSON struct {
	Name   string          `json:"name"`
	Block  string          `json:"block,omitempty"`
	OK     bool            `json:"ok"`
	Fault  reconcile.Fault `json:"fault,omitempty"`
	Detail string          `json:"detail,omitempty"`
}

func newConnectionsJSON(all []reconcile.Connection) (out []connectionJSON) {
	for _, c := range all {
		out = append(out, connectionJSON{c.Name, c.Block, c.Fault == "", c.Fault, c.Detail})
	}
	return out
}
