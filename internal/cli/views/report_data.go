package views

import (
	"encoding/csv"
	"io"
	"strconv"
	"time"

	"github.com/napctl/napctl/internal/accounts"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/util/collect"
)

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
	Period       string         `json:"period"`
	From         time.Time      `json:"from"`
	To           time.Time      `json:"to"`
	Group        accounts.Group `json:"group"`
	Tag          string         `json:"tag,omitempty"`
	Rack         string         `json:"rack,omitempty"`
	Node         string         `json:"node,omitempty"`
	Nodes        int            `json:"node_count"`
	HoursOn      float64        `json:"hours_on"`
	HoursOff     float64        `json:"hours_off"`
	HoursUnknown float64        `json:"hours_unknown"`
	HoursSaved   float64        `json:"hours_saved"`
	Starts       int            `json:"starts"`
	Used         amountJSON     `json:"used"`
	MeasuredKWh  float64        `json:"measured_kwh"`
	Saved        amountJSON     `json:"saved"`
	BootsKWh     float64        `json:"boots_kwh"`
	Cooling      *amountJSON    `json:"cooling,omitempty"`
}

func newReportRowJSON(r *accounts.Report, row *accounts.Row) reportRowJSON {
	shown := reportRowJSON{
		Period: row.Name, From: row.From, To: row.To, Group: row.Group, Nodes: row.Nodes,
		HoursOn: rounded(row.HoursOn()), HoursOff: rounded(row.HoursOff()), HoursUnknown: rounded(row.HoursUnknown()),
		HoursSaved: rounded(row.Hours(accounts.Asleep)), Starts: row.Starts,
		Used: newAmountJSON(row.Used, r.Basis), MeasuredKWh: rounded(row.MeasuredKWh), Saved: newAmountJSON(row.Saved, r.Basis), BootsKWh: rounded(row.BootsKWh),
	}
	switch row.Group {
	case accounts.Tagged:
		shown.Tag = row.Label
	case accounts.Racked:
		shown.Rack = row.Label
	case accounts.OneNode:
		shown.Node = row.Label
	case accounts.All:
		if r.HasCooling {
			shown.Cooling = new(newAmountJSON(row.Cooling, r.Basis))
		}
	}
	return shown
}

type apartJSON struct {
	Node  string  `json:"node"`
	Why   string  `json:"why"`
	Hours float64 `json:"hours"`
}

type meterJSON struct {
	Name      string  `json:"name"`
	KWh       float64 `json:"kwh"`
	Hours     float64 `json:"hours_read"`
	PeakWatts float64 `json:"peak_watts"`
}

type capPeakJSON struct {
	Name       string    `json:"name"`
	From       time.Time `json:"from,omitzero"`
	Until      time.Time `json:"until,omitzero"`
	Watts      float64   `json:"watts"`
	PeakWatts  *float64  `json:"peak_watts"`
	MeasuredAt time.Time `json:"time"`
}

func newCapPeakJSON(peak accounts.CapPeak) capPeakJSON {
	return capPeakJSON{peak.Cap, peak.From, peak.Until, peak.Watts.Watts(), ifKnown(peak.Peak.Watts(), peak.Peak > 0), peak.At}
}

// Report writes the rows and their total.
func (j JSON) Report(r *accounts.Report) error {
	rows, apart := make([]reportRowJSON, len(r.Rows)), []apartJSON{}
	for i := range rows {
		rows[i] = newReportRowJSON(r, &r.Rows[i])
	}
	for _, node := range r.Nodes {
		for _, class := range apartClasses {
			if hours := node.Hours(class.class); hours > 0 {
				apart = append(apart, apartJSON{node.Label, class.name, rounded(hours)})
			}
		}
	}
	meters := collect.Map(r.Meters, func(m accounts.MeterSums) meterJSON {
		return meterJSON{m.Name, rounded(m.KWh), rounded(m.Hours), m.Peak.Watts()}
	})
	return j.write(struct {
		FormatVersion int             `json:"format_version"`
		Estimated     bool            `json:"estimated"`
		Shadow        bool            `json:"shadow"`
		Currency      string          `json:"currency"`
		Total         reportRowJSON   `json:"total"`
		Rows          []reportRowJSON `json:"rows"`
		NotSaved      []apartJSON     `json:"not_saved"`
		Meters        []meterJSON     `json:"meters"`
		Caps          []capPeakJSON   `json:"caps,omitempty"`
		Notes         []string        `json:"notes"`
	}{formatVersion, true, r.Shadow, r.Currency, newReportRowJSON(r, &r.Total), rows, apart, meters, collect.Map(r.CapPeaks, newCapPeakJSON), reportNotes(&page{}, r)})
}

// ReportCSV writes the rows to out as CSV, and the assumptions behind them to notes.
func ReportCSV(out, notes io.Writer, r *accounts.Report) error {
	header := []string{
		"period", "from", "to", "group", "tag", "node_count", "hours_on", "hours_off", "hours_unknown", "estimated_used_kwh", "estimated_saved_kwh",
		"estimated_used_money", "estimated_saved_money", "currency", "estimated_used_co2_kg", "estimated_saved_co2_kg",
	}
	if r.HasCooling {
		header = append(header, "estimated_cooling_kwh", "estimated_cooling_money", "estimated_cooling_co2_kg")
	}
	table := csv.NewWriter(out) // It keeps its first error.
	_ = table.Write(append(header, "rack", "node", "measured_kwh", "hours_saved", "boots_kwh", "starts"))
	number := func(value *float64) string {
		if value == nil {
			return ""
		}
		return fixed(*value, -1)
	}
	for i := range r.Rows {
		row := newReportRowJSON(r, &r.Rows[i])
		record := []string{
			row.Period, row.From.Format(time.RFC3339), row.To.Format(time.RFC3339), string(row.Group), textCell(row.Tag), strconv.Itoa(row.Nodes),
			number(&row.HoursOn), number(&row.HoursOff), number(&row.HoursUnknown), number(&row.Used.KWh), number(&row.Saved.KWh),
			number(row.Used.Money), number(row.Saved.Money), textCell(r.Currency), number(row.Used.CO2Kg), number(row.Saved.CO2Kg),
		}
		if c := row.Cooling; c != nil {
			record = append(record, number(&c.KWh), number(c.Money), number(c.CO2Kg))
		} else if r.HasCooling {
			record = append(record, "", "", "")
		}
		_ = table.Write(append(record,
			textCell(row.Rack), textCell(row.Node), number(&row.MeasuredKWh), number(&row.HoursSaved), number(&row.BootsKWh), strconv.Itoa(row.Starts)))
	}
	for _, note := range reportNotes(&page{}, r) {
		Notice(notes, note)
	}
	table.Flush()
	return table.Error()
}
