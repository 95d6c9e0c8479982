package views

import (
	"cmp"
	"strings"

	"github.com/napctl/napctl/internal/accounts"
	"github.com/napctl/napctl/internal/cli/views/chart"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/util/phrase"
)

// ReportHTML returns a page for a reader who does not know napctl. daily is the same report for all nodes by day, for the chart.
func ReportHTML(r, daily *accounts.Report) ([]byte, error) {
	d := document{Title: strings.TrimSuffix(reportTitle(r), ","), Lead: emptyReport(r)}
	if len(r.Rows) == 0 {
		return d.html()
	}
	p := &page{}
	d.Lead = "For " + count(r.Total.Nodes, "machine") + ", " + reportTime(r) + r.Total.To.Format(" MST") +
		". Savings are against leaving the machines on."
	d.Headlines, d.Notes = reportHeadlines(r), reportNotes(p, r)
	for _, table := range []struct {
		title string
		cells [][]string
	}{{"", reportTable(r)}, {"Off, but not counted as saved", apartTable(p, r)}, {"Meters", meterTable(r)}, {"Caps", capPeakTable(r)}} {
		if len(table.cells) > 1 {
			d.Tables = append(d.Tables, documentTable{table.title, table.cells[0], table.cells[1:]})
		}
	}
	if len(daily.Rows) > 1 {
		d.Plots = []plot{dailyPlot(daily)}
	}
	return d.html()
}

func reportHeadlines(r *accounts.Report) (headlines []headline) {
	saved, used := cmp.Or(phrase.If(r.Shadow, "would have been saved"), "saved"), r.Total.Used
	amount := func(value float64, places int, unit string) string {
		return strings.TrimSpace(fixed(value, amountPlaces(value, places)) + " " + unit)
	}
	if !isInMoney(r) {
		headlines = append(headlines, headline{amount(r.Total.Saved.KWh, 0, "kWh"), saved})
	}
	if r.HasMoney {
		headlines = append(headlines, headline{amount(r.Total.Saved.Money, 2, r.Currency), "of cost " + saved})
	}
	if r.HasCO2 && !isInMoney(r) {
		headlines = append(headlines, headline{amount(r.Total.Saved.CO2Kg, 0, "kg"), "of CO2 " + saved})
	}
	headlines = append(headlines, headline{savedShare(r, &r.Total), "less than always on"})
	if isInMoney(r) {
		return append(headlines, headline{amount(used.Money, 2, r.Currency), "spent"})
	}
	return append(headlines, headline{amount(used.KWh, 0, "kWh"), "used, of which " + percentage(r.Total.MeasuredKWh, used.KWh) + " measured"})
}

// dailyPlot has rates and not totals, since the first and the last day may be short.
func dailyPlot(daily *accounts.Report) plot {
	c := plot{chart.Chart{X: "Days from " + daily.Rows[0].Name, Y: "kW", FromZero: true}, "Mean power by day", "The gap between the lines is what was saved."}
	value := func(amount energy.Amount) float64 { return amount.KWh }
	if isInMoney(daily) {
		c.Title, c.Y = "Mean cost by day", cmp.Or(daily.Currency, "Money")+" an hour"
		value = func(amount energy.Amount) float64 { return amount.Money }
	}
	used, alwaysOn := chart.Line{Name: "Used"}, chart.Line{Name: "Always on", Reference: true}
	for day, row := range daily.Rows {
		hours := row.To.Sub(row.From).Hours()
		used.Points = append(used.Points, chart.Point{X: float64(day), Y: value(row.Used) / hours})
		alwaysOn.Points = append(alwaysOn.Points, chart.Point{X: float64(day), Y: value(row.AlwaysOn()) / hours})
	}
	c.Lines = []chart.Line{used, alwaysOn}
	return c
}
