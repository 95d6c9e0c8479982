package views

import (
	"fmt"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/control/diagnose"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/trace"
	"github.com/napctl/napctl/providers"
)

// Probe is the result of `napctl probe`.
type Probe struct {
	Version Version
	Began   time.Time
	Blocks  []diagnose.Connection
	// Trace is in order of time. It is nil unless it was asked for.
	Trace []trace.Event
}

// Probed shows the trace, and then a section for each power block.
func (t Text) Probed(probe Probe) error {
	p := &page{full: true}
	if len(probe.Trace) > 0 {
		rows := [][]string{heading("AT", "TOOK", "NODE", "WHAT", "EXCHANGE")}
		for _, e := range probe.Trace {
			took := phrase.If(e.Took != 0, fmt.Sprintf("%.1fms", float64(e.Took)/float64(time.Millisecond)))
			rows = append(rows, []string{fmt.Sprintf("%.3fs", e.Time.Sub(probe.Began).Seconds()), took, printable(e.Node), e.Topic, printable(e.Text)})
		}
		p.table("", rows)
		p.line("")
	}
	for _, block := range probe.Blocks {
		p.line("%s", bold.Render(printable(strings.TrimSpace(block.Name+": "+block.Block+" "+block.Identity))))
		var rows [][]string
		if block.State != providers.Unknown {
			rows = append(rows, []string{"power", block.State.String()})
		}
		if block.HasFailed() {
			rows = append(rows, []string{red.Render("failed (" + string(block.Fault) + ")"), printable(block.Detail)})
		} else if block.Fault != "" {
			rows = append(rows, []string{faint.Render("not read"), printable(block.Detail)})
		}
		for _, fact := range block.Facts {
			rows = append(rows, []string{fact.Name, printable(fact.Value)})
		}
		for _, warning := range block.Warnings {
			rows = append(rows, []string{yellow.Render("warning"), printable(warning)})
		}
		p.table("  ", rows)
		p.line("")
	}
	writeConnectionCounts(p, probe.Blocks)
	return t.show(p)
}

type probedBlockJSON struct {
	connectionJSON
	Identity string            `json:"identity,omitempty"`
	Power    string            `json:"power"`
	Facts    map[string]string `json:"facts"`
}

type eventJSON struct {
	Time    time.Time `json:"time"`
	Seconds float64   `json:"seconds"`
	Node    string    `json:"node,omitempty"`
	Topic   string    `json:"topic"`
	Text    string    `json:"text"`
	Body    string    `json:"body,omitempty"`
}

// Probed writes the same report as --save.
func (j JSON) Probed(probe Probe) error {
	blocks := make([]probedBlockJSON, len(probe.Blocks))
	for i, block := range probe.Blocks {
		blocks[i] = probedBlockJSON{newConnectionJSON(block), block.Identity, block.State.String(), map[string]string{}}
		for _, fact := range block.Facts {
			blocks[i].Facts[fact.Name] = fact.Value
		}
	}
	events := collect.Map(probe.Trace, func(e trace.Event) eventJSON {
		return eventJSON{e.Time, e.Took.Seconds(), e.Node, e.Topic, e.Text, e.Body}
	})
	return j.write(struct {
		FormatVersion int               `json:"format_version"`
		Napctl        Version           `json:"napctl"`
		Began         time.Time         `json:"began"`
		Blocks        []probedBlockJSON `json:"blocks"`
		Trace         []eventJSON       `json:"trace,omitempty"`
	}{formatVersion, probe.Version, probe.Began, blocks, events})
}
