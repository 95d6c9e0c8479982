package views

import (
	"fmt"
	"io"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/napctl/napctl/internal/control/propose"
)

// Markdown writes a plan for a merge request. Whatever a user or a device wrote
// is inside code, where it can be neither markup nor a mention.
func Markdown(out io.Writer, proposal *propose.Proposal, full bool) error {
	p, notes := &page{full: full}, &page{full: full}
	if len(proposal.Steps) == 0 {
		p.line("### napctl plan: no changes")
	} else {
		p.line("### napctl plan: %s\n", countSteps(proposal.Steps))
		p.line("| Order | Action | Nodes | Reason |\n|---|---|---|---|")
		for _, row := range p.stepTable(proposal) {
			p.line("| %s | %s | %s | %s |", row[0], ansi.Strip(row[1])[len("+ "):], codeCell(row[2]), codeCell(row[3]))
		}
	}
	if len(proposal.Hazards) > 0 {
		p.line("\n**%s: see below.**", count(len(proposal.Hazards), "hazard"))
	}
	if len(proposal.Unmet) > 0 {
		p.line("\n**%s cannot be met: see below.**", count(len(proposal.Unmet), "demand"))
	}
	notes.planNotes(proposal)
	text := strings.TrimSpace(ansi.Strip(notes.String()))
	p.line("\n%stext\n%s\n%[1]s", fence(text, 3), text)
	if p.shortened || notes.shortened {
		p.line("\nSome lists are shortened; `--full` shows them whole.")
	}
	_, err := io.WriteString(out, p.String())
	return err
}

func codeCell(text string) string {
	return fmt.Sprintf("%s %s %[1]s", fence(text, 1), strings.ReplaceAll(text, "|", `\|`))
}

// fence is a run of backticks that is longer than any in text.
func fence(text string, least int) string {
	ticks := strings.Repeat("`", least)
	for strings.Contains(text, ticks) {
		ticks += "`"
	}
	return ticks
}
