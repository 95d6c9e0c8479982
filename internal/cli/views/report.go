package views

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/napctl/napctl/internal/accounts"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
)

const minuteLayout = "2006-01-02 15:04"

// Report shows the table of energy, the nodes that were off without saving anything, the meters, and the assumptions.
func (t Text) Report(r *accounts.Report) error {
	if len(r.Rows) == 0 {
		return t.say("%s", emptyReport(r))
	}
	p := t.page()
	p.line("%s\n", bold.Render(reportTitle(r)+" "+reportTime(r)+":"))
	withHeading := func(table [][]string) [][]string { return append([][]string{heading(table[0]...)}, table[1:]...) }
	p.table("", withHeading(reportTable(r)))
	if apart := apartTable(p, r); len(apart) > 1 {
		p.line("\n%s", yellow.Render("Off, but not counted as saved:"))
		p.table("  ", apart[1:])
	}
	if meters := meterTable(r); len(meters) > 1 {
		p.line("")
		p.table("", withHeading(meters))
	}
	if peaks := capPeakTable(r); len(peaks) > 1 {
		p.line("")
		p.table("", withHeading(peaks))
	}
	p.line("\n%s", strings.Join(collect.Map(reportNotes(p, r), printable), "\n"))
	return t.show(p)
}

func emptyReport(r *accounts.Report) string {
	if r.Shadow {
		return "No dry run was recorded in that time. Run `napctl reconcile --dry-run` from cron, or `napctl manage --dry-run`."
	}
	return "No node has any history in that time."
}

func reportTitle(r *accounts.Report) string {
	title := "Energy"
	if isInMoney(r) {
		title = "Cost"
	}
	return title + phrase.If(r.Shadow, ", had the dry runs been real,")
}

func reportTime(r *accounts.Report) string {
	return "from " + r.Total.From.Format(minuteLayout) + " to " + r.Total.To.Format(minuteLayout)
}

// isInMoney is true of a site that has costs and no watts.
func isInMoney(r *accounts.Report) bool {
	return r.HasMoney && r.Total.AlwaysOn().KWh == 0 && r.Total.AlwaysOn().Money != 0
}

func savedShare(r *accounts.Report, row *accounts.Row) string {
	if isInMoney(r) {
		return percentage(row.Saved.Money, row.AlwaysOn().Money)
	}
	return percentage(row.Saved.KWh, row.AlwaysOn().KWh)
}

// amountPlaces gives a total at least three digits, so that the first hour of a trial does not read as nothing.
func amountPlaces(total float64, least int) int {
	if total <= 0 {
		return least
	}
	return min(max(least, 2-int(math.Floor(math.Log10(total)))), 6)
}

// reportTable has the header first.
func reportTable(r *accounts.Report) [][]string {
	type column struct {
		title   string
		isShown bool
		cell    func(*accounts.Row) string
	}
	total, currency, inMoney := r.Total.AlwaysOn(), printable(cmp.Or(r.Currency, "money")), isInMoney(r)
	kWh := func(value float64) string { return fixed(value, amountPlaces(total.KWh, 1)) }
	money := func(value float64) string { return fixed(value, amountPlaces(total.Money, 2)) }
	kg := func(value float64) string { return fixed(value, amountPlaces(total.CO2Kg, 1)) }
	share := func(row *accounts.Row) string { return savedShare(r, row) }
	columns := slices.DeleteFunc([]column{
		{"PERIOD", true, func(row *accounts.Row) string { return cmp.Or(row.Name, "total") }},
		{"NODES", true, describeGroup},
		{"USED kWh", !inMoney, func(row *accounts.Row) string { return kWh(row.Used.KWh) }},
		{"MEASURED", r.Total.MeasuredKWh > 0, func(row *accounts.Row) string { return percentage(row.MeasuredKWh, row.Used.KWh) }},
		{"SAVED kWh", !inMoney, func(row *accounts.Row) string { return kWh(row.Saved.KWh) }},
		{"SAVED", !inMoney, share},
		{"USED " + currency, r.HasMoney, func(row *accounts.Row) string { return money(row.Used.Money) }},
		{"SAVED " + currency, r.HasMoney, func(row *accounts.Row) string { return money(row.Saved.Money) }},
		{"SAVED", inMoney, share},
		{"USED kg CO2", r.HasCO2 && !inMoney, func(row *accounts.Row) string { return kg(row.Used.CO2Kg) }},
		{"SAVED kg CO2", r.HasCO2 && !inMoney, func(row *accounts.Row) string { return kg(row.Saved.CO2Kg) }},
		{"COOLING kWh", r.HasCooling, func(row *accounts.Row) string {
			return cmp.Or(phrase.If(row.Group == accounts.All, kWh(row.Cooling.KWh)), "-")
		}},
		{"STARTS", true, func(row *accounts.Row) string { return strconv.Itoa(row.Starts) }},
	}, func(c column) bool { return !c.isShown })
	table := [][]string{collect.Map(columns, func(c column) string { return c.title })}
	add := func(row *accounts.Row) {
		table = append(table, collect.Map(columns, func(c column) string { return c.cell(row) }))
	}
	for i := range r.Rows {
		add(&r.Rows[i])
	}
	if r.Every != accounts.Whole {
		add(&r.Total)
	}
	return table
}

func describeGroup(row *accounts.Row) string {
	switch row.Group {
	case accounts.Tagged, accounts.Racked:
		return string(row.Group) + " " + printable(row.Label)
	case accounts.OneNode:
		return printable(row.Label)
	case accounts.Unracked:
		return "no rack"
	default:
		return string(row.Group)
	}
}

// apartClasses are those that are off without saving anything. name is for JSON.
var apartClasses = []struct {
	class       accounts.Class
	name, title string
}{
	{accounts.Dead, "dead", "dead or unreadable"},
	{accounts.Absent, "absent", "held as absent"},
	{accounts.Stopped, "stopped_by_hand", "stopped or held by hand, or found off"},
}

func namesWhere(r *accounts.Report, holds func(*accounts.Row) bool) (names []string) {
	for i := range r.Nodes {
		if holds(&r.Nodes[i]) {
			names = append(names, r.Nodes[i].Label)
		}
	}
	return names
}

func apartTable(p *page, r *accounts.Report) [][]string {
	table := [][]string{{"WHY", "NODES", "TIME"}}
	for _, apart := range apartClasses {
		if names := namesWhere(r, func(node *accounts.Row) bool { return node.Hours(apart.class) > 0 }); len(names) > 0 {
			table = append(table, []string{apart.title, p.fold(names), longDuration(3600*r.Total.Hours(apart.class)) + phrase.If(len(names) > 1, " together")})
		}
	}
	return table
}

func meterTable(r *accounts.Report) [][]string {
	table := [][]string{{"METER", "kWh", "PEAK", "READ FOR"}}
	for _, meter := range r.Meters {
		table = append(table, []string{
			printable(meter.Name), fixed(meter.KWh, amountPlaces(meter.KWh, 1)), meter.Peak.Describe(),
			percentage(meter.Hours, r.Total.To.Sub(r.Total.From).Hours()) + " of the time",
		})
	}
	return table
}

func capPeakTable(r *accounts.Report) [][]string {
	table := [][]string{{"CAP", "WINDOW", "WATTS", "MEASURED PEAK"}}
	for _, peak := range r.CapPeaks {
		window, measured := "always", "not measured"
		if !peak.From.IsZero() {
			window = "from " + peak.From.Local().Format(minuteLayout) + phrase.If(!peak.Until.IsZero(), " to "+peak.Until.Local().Format(minuteLayout))
		}
		if peak.Peak > 0 {
			measured = peak.Peak.Describe() + " on " + peak.At.Local().Format(minuteLayout) + phrase.If(peak.Peak > peak.Watts, ", "+(peak.Peak-peak.Watts).Describe()+" over")
		}
		table = append(table, []string{printable(peak.Cap), window, peak.Watts.Describe(), measured})
	}
	return table
}

// reportNotes says how the figures came about.
func reportNotes(p *page, r *accounts.Report) (notes []string) {
	if len(r.Rows) == 0 {
		return append([]string{emptyReport(r)}, r.Notes...)
	}
	total := &r.Total
	switch {
	case isInMoney(r):
		notes = append(notes, "Used is each node's cost_per_hour for the time that it was on.")
	case total.MeasuredKWh == 0:
		notes = append(notes, "Used is 0% measured, and 100% estimated from each node's watts.")
	default:
		measured := math.Round(100 * total.MeasuredKWh / total.Used.KWh)
		notes = append(notes, fmt.Sprintf("Used is %g%% measured, and %g%% estimated from each node's idle or standby draw.", measured, 100-measured))
	}
	saved := "Saved counts only the time for which napctl " + cmp.Or(phrase.If(r.Shadow, "would have had"), "had") + " a node off"
	if !isInMoney(r) {
		saved += ", at that node's idle draw"
	}
	if total.BootsKWh > 0 {
		saved += ", less " + fixed(total.BootsKWh, amountPlaces(total.BootsKWh, 1)) + " kWh for the extra starts and stops"
	}
	notes = append(notes, saved+".")
	if total.Starts > 0 {
		most := slices.MaxFunc(r.Nodes, func(a, b accounts.Row) int { return a.Starts - b.Starts }).Starts
		notes = append(notes, fmt.Sprintf("Starts per node: %.1f on average, and %d at most (%s).",
			float64(total.Starts)/float64(total.Nodes), most, p.fold(namesWhere(r, func(node *accounts.Row) bool { return node.Starts == most }))))
	}
	if r.Shadow {
		notes = append(notes, "This covers only the time in which there were dry runs, and takes every node as adopted.")
	}
	unrated := namesWhere(r, func(node *accounts.Row) bool { return node.HoursOn() > 0 && node.Used.KWh == 0 && node.Used.Money == 0 })
	if len(unrated) > 0 && !isInMoney(r) {
		notes = append(notes, "These nodes count as drawing nothing, since they had neither watts nor readings: "+p.fold(unrated)+".")
	}
	if underrated := namesWhere(r, func(node *accounts.Row) bool { return node.IsUnderrated }); len(underrated) > 0 && !isInMoney(r) {
		notes = append(notes, "The savings may be too low for "+p.fold(underrated)+", whose watts were missing or far below their readings. See `napctl calibrate`.")
	}
	if r.HasCooling {
		notes = append(notes, "Cooling is from the thermal block. It is on top of what is used, and is not in the savings.")
	}
	return append(notes, r.Notes...)
}
