package views

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/control"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/timetext"
)

// Members is the JSON of `status --members` and of the API.
type Members struct {
	FormatVersion int           `json:"format_version"`
	Members       []memberJSON  `json:"members"`
	Unassigned    string        `json:"unassigned"`
	Fences        []fenceJSON   `json:"fences"`
	Cell          *PartDocument `json:"cell,omitempty"`
}

type memberJSON struct {
	Name   string   `json:"name"`
	Role   string   `json:"role"`
	Host   string   `json:"host"`
	Sites  []string `json:"sites"`
	Groups []string `json:"groups"`
	Nodes  string   `json:"nodes"`
	Count  int      `json:"count"`
}

type fenceJSON struct {
	By     string    `json:"by"`
	Action string    `json:"action"`
	VM     string    `json:"vm,omitempty"`
	Nodes  string    `json:"nodes"`
	Since  time.Time `json:"since"`
	Until  time.Time `json:"until"`
}

// NewMembers lists the members in the order in which they would become the leader.
func NewMembers(site *config.Site, m control.Members) Members {
	shown := Members{FormatVersion: formatVersion, Members: []memberJSON{}, Unassigned: m.Unassigned, Fences: []fenceJSON{}, Cell: NewPartDocument(site.Fleet, m.Cell)}
	for _, peer := range m.Members {
		role := cmp.Or(phrase.If(peer.Refused, "refused"), phrase.If(peer.Name == m.Leader, "leader"), "member")
		shown.Members = append(shown.Members, memberJSON{peer.Name, role, peer.Host, collect.OrEmpty(peer.Sites), collect.OrEmpty(peer.Groups), peer.Nodes, peer.Count})
	}
	for _, c := range m.Fences {
		shown.Fences = append(shown.Fences, fenceJSON{c.By, c.Action, c.VM, fleet.FoldHosts(c.Nodes), c.Since, c.Until})
	}
	return shown
}

// Members writes the members, and the claims that fence nodes.
func (j JSON) Members(m Members) error { return j.write(m) }

// Members shows who leads, who has which nodes, and what is fenced.
func (t Text) Members(m Members) error {
	p := t.page()
	if len(m.Members) == 0 {
		p.line("No member is running. Members are `napctl manage` processes that share a state in etcd.")
	} else {
		table := [][]string{heading("MEMBER", "ROLE", "HOST", "SITES", "GROUPS", "NODES")}
		for _, member := range m.Members {
			nodes := p.clip(spaced(member.Nodes))
			if member.Role == "refused" {
				nodes = yellow.Render("none: its configuration is not the one in force")
			}
			table = append(table, []string{
				printable(member.Name), member.Role, printable(member.Host), printable(strings.Join(member.Sites, ", ")), fmt.Sprint(len(member.Groups)), nodes,
			})
		}
		p.table("", table)
	}
	if m.Unassigned != "" {
		p.line("\n%s %s", yellow.Render("No member has:"), p.clip(spaced(m.Unassigned)))
	}
	if len(m.Fences) > 0 {
		p.line("\n%s", yellow.Render("Claimed, and may yet be sent (`napctl state unfence NAME` says that they will not):"))
		p.table("  ", collect.Map(m.Fences, func(f fenceJSON) []string {
			return []string{printable(f.By), printable(strings.TrimSpace(f.Action + " " + f.VM)), p.clip(f.Nodes), "until " + timetext.Short(f.Until)}
		}))
	}
	if m.Cell != nil {
		p.line("")
		p.table("", slices.Insert(partRows(p, m.Cell, ""), 0, heading("STEERING", "FREE", "SUITABILITY", "NODES")))
	}
	return t.show(p)
}

// partRows returns the rows of a part of the steering tree. Without --full, only the first few children of each part are
// shown.
func partRows(p *page, part *PartDocument, indent string) (rows [][]string) {
	rows = append(rows, []string{
		indent + printable(strings.TrimSpace(part.Level+" "+part.Name)), fmt.Sprintf("%d of %d", part.Free, part.Size), fixed(part.Index, 2), p.clip(spaced(part.Nodes)),
	})
	shown, rest := shorten(p, part.Children, 4)
	for _, child := range shown {
		rows = append(rows, partRows(p, child, indent+"  ")...)
	}
	if len(rest) > 0 {
		rows = append(rows, []string{fmt.Sprintf("%s  and %d more", indent, len(rest))})
	}
	return rows
}
