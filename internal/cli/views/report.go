package views

import (
	"cmp"
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
)

const estimateNote = "These are estimates, from each node's declared watts. Nothing is metered, and load is not counted."

// Report shows the table of energy, and the assumptions behind it.
func (t Text) Report(r *energy.Report) error {
	if len(r.Rows) == 0 {
		return t.say("No node has any history in that time.")
	}
	p := t.page()
	p.line("%s\n", bold.Render("Estimated energy from "+r.Total.From.Local().Format(minuteLayout)+" to "+r.Total.To.Local().Format(minuteLayout)+":"))
	currency, rows := printable(cmp.Or(r.Currency, "money")), r.Rows
	table := [][]string{heading("PERIOD", "NODES", "USED kWh", "SAVED kWh", "SAVED", "USED "+currency, "SAVED "+currency, "USED kg CO2", "SAVED kg CO2", "COOLING kWh")}
	if rows[0].Name != "" {
		rows = append(rows[:len(rows):len(rows)], r.Total)
	}
	for _, row := range rows {
		nodes := string(row.Group)
		if row.Group == energy.Tagged {
			nodes = "tag " + printable(row.Tag)
		}
		cooling := phrase.If(r.Total.Cooling != nil, "-")
		if row.Cooling != nil {
			cooling = fixed(row.Cooling.KWh, 1)
		}
		table = append(table, []string{
			cmp.Or(row.Name, "total"), nodes, fixed(row.Used.KWh, 1), fixed(row.Saved.KWh, 1), percentage(row.Saved.KWh, row.AlwaysOn().KWh),
			phrase.If(r.HasMoney, fixed(row.Used.Money, 2)), phrase.If(r.HasMoney, fixed(row.Saved.Money, 2)),
			phrase.If(r.HasCO2, fixed(row.Used.CO2Kg, 1)), phrase.If(r.HasCO2, fixed(row.Saved.CO2Kg, 1)), cooling,
		})
	}
	p.table("", withoutEmpty(table, 5, 6, 7, 8, 9))
	p.line("\nSavings are against having every node always on.")
	writeBasis(p, r.Basis)
	return t.show(p)
}

const minuteLayout = "2006-01-02 15:04"

func writeBasis(p *page, basis energy.Basis) {
	p.line("%s", strings.Join(collect.Map(notesOf(basis), printable), "\n"))
}

func notesOf(basis energy.Basis) []string { return append([]string{estimateNote}, basis.Notes...) }

// amountJSON is an amount of energy. It omits the money or the CO2 if no rate is known.
type amountJSON struct {
	KWh   float64  `json:"kwh"`
	Money *float64 `json:"money,omitempty"`
	CO2Kg *float64 `json:"co2_kg,omitempty"`
}

func newAmountJSON(amount energy.Amount, basis energy.Basis) amountJSON {
	return amountJSON{rounded(amount.KWh), ifKnown(amount.Money, basis.HasMoney), ifKnown(amount.CO2Kg, basis.HasCO2)}
}

type reportRowJSON struct {
	Period       string       `json:"period"`
	From         time.Time    `json:"from"`
	To           time.Time    `json:"to"`
	Group        energy.Group `json:"group"`
	Tag          string       `json:"tag,omitempty"`
	Nodes        int          `json:"node_count"`
	HoursOn      float64      `json:"hours_on"`
	HoursOff     float64      `json:"hours_off"`
	HoursUnknown float64      `json:"hours_unknown"`
	Used         amountJSON   `json:"used"`
	Saved        amountJSON   `json:"saved"`
	Cooling      *amountJSON  `json:"cooling,omitempty"`
}

func newReportRowJSON(row energy.Row, basis energy.Basis) reportRowJSON {
	var cooling *amountJSON
	if row.Cooling != nil {
		cooling = new(newAmountJSON(*row.Cooling, basis))
	}
	return reportRowJSON{
		row.Name, row.From, row.To, row.Group, row.Tag, row.Nodes, rounded(row.HoursOn), rounded(row.HoursOff), rounded(row.HoursUnknown),
		newAmountJSON(row.Used, basis), newAmountJSON(row.Saved, basis), cooling,
	}
}

// Report writes the rows and their total.
func (j JSON) Report(r *energy.Report) error {
	rows := collect.Map(r.Rows, func(row energy.Row) reportRowJSON { return newReportRowJSON(row, r.Basis) })
	return j.write(struct {
		FormatVersion int             `json:"format_version"`
		Estimated     bool            `json:"estimated"`
		Currency      string          `json:"currency"`
		Total         reportRowJSON   `json:"total"`
		Rows          []reportRowJSON `json:"rows"`
		Notes         []string        `json:"notes"`
	}{formatVersion, true, r.Currency, newReportRowJSON(r.Total, r.Basis), rows, notesOf(r.Basis)})
}

// ReportCSV writes the rows to out as CSV, and the assumptions behind them to notes.
func ReportCSV(out, notes io.Writer, r *energy.Report) error {
	records := [][]string{{
		"period", "from", "to", "group", "tag", "node_count", "hours_on", "hours_off", "hours_unknown", "estimated_used_kwh", "estimated_saved_kwh",
		"estimated_used_money", "estimated_saved_money", "currency", "estimated_used_co2_kg", "estimated_saved_co2_kg",
	}}
	if r.Total.Cooling != nil {
		records[0] = append(records[0], "estimated_cooling_kwh", "estimated_cooling_money", "estimated_cooling_co2_kg")
	}
	number := func(value *float64) string {
		if value == nil {
			return ""
		}
		return fixed(*value, -1)
	}
	for _, each := range r.Rows {
		row := newReportRowJSON(each, r.Basis)
		record := []string{
			row.Period, row.From.Format(time.RFC3339), row.To.Format(time.RFC3339), string(row.Group), textCell(row.Tag), strconv.Itoa(row.Nodes),
			number(&row.HoursOn), number(&row.HoursOff), number(&row.HoursUnknown), number(&row.Used.KWh), number(&row.Saved.KWh),
			number(row.Used.Money), number(row.Saved.Money), textCell(r.Currency), number(row.Used.CO2Kg), number(row.Saved.CO2Kg),
		}
		if c := row.Cooling; c != nil {
			record = append(record, number(&c.KWh), number(c.Money), number(c.CO2Kg))
		} else if r.Total.Cooling != nil {
			record = append(record, "", "", "")
		}
		records = append(records, record)
	}
	for _, note := range notesOf(r.Basis) {
		Notice(notes, note)
	}
	return csv.NewWriter(out).WriteAll(records)
}
