package config

import (
	"cmp"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/energy"
	"github.com/napctl/napctl/internal/util/textfile"
)

// Settings is the settings block. Load fills in the defaults. Paths are as
// written: a relative one starts at the configuration's directory.
//
// With every node on, the fleet's hourly cost at PricePerKWh is under a billion
// units, and so is the worth of MinSaving. Both therefore fit in a fleet.Money,
// although the product of milliwatts and a price may not.
type Settings struct {
	// MinimiseCost asks for the least cost in place of the least power.
	MinimiseCost bool
	// MinimiseTotal asks for the least power with cooling included. The site then has a Thermal.
	MinimiseTotal bool
	PricePerKWh   fleet.Money
	// MinSaving is the least that a swap must save. A swap starts some nodes in order to stop others.
	MinSaving fleet.Milliwatts

	// MaxStops, if set, is how many nodes one plan may stop without a hazard.
	MaxStops *int
	// ChangesNeedApply keeps unattended runs to the configuration that an apply has accepted. Nil means true.
	ChangesNeedApply *bool
	// ManualGrace is how long unattended runs leave on a node that somebody has switched on by hand.
	ManualGrace time.Duration
	// StartMargin is added to how early a scheduled start begins.
	StartMargin time.Duration
	// CapMargin is added to how early the stops begin before a cap's window.
	CapMargin time.Duration
	// Quarantine has the defaults of the nodes, which already include them.
	Quarantine fleet.Quarantine

	// DefaultLease is the length of a lease that asks for none. MaxLease is the longest lease, or zero for no limit.
	// LeaseWarning is how long before its end a lease's owner is warned.
	DefaultLease, MaxLease, LeaseWarning time.Duration
	// AdminGroup is the name or the number of the Unix group that may release any lease, and apply to a state that users share.
	AdminGroup string

	StateDir         string
	HistoryRetention time.Duration

	// CO2PerKWh is in grams.
	CO2PerKWh float64
	// PriceSeries and CO2Series are the paths of tables for reports. Load does not read them.
	PriceSeries, CO2Series string
	// Currency labels money in reports.
	Currency string
}

// Rates reads the prices and the CO2 figures of the configuration in dir.
func (s Settings) Rates(dir string) (energy.Rates, error) {
	inDir := func(path string) string {
		if path == "" {
			return ""
		}
		return textfile.InDir(dir, path)
	}
	return energy.Tariff{
		Price:    energy.Source{Flat: s.PricePerKWh.Amount(), SeriesPath: inDir(s.PriceSeries)},
		CO2:      energy.Source{Flat: s.CO2PerKWh, SeriesPath: inDir(s.CO2Series)},
		Currency: s.Currency, Zone: time.Local,
	}.Load()
}

func (s Settings) followsFiles() bool { return s.ChangesNeedApply != nil && !*s.ChangesNeedApply }

var settingsBlock = blockType{
	names:  []string{"settings"},
	decode: decodeSettings,
	digest: func(d *digester, s *Site) {
		settings := s.Settings
		if s.Etcd != nil {
			settings.StateDir = DefaultStateDir // With etcd, the directory has only what belongs to one machine.
		}
		d.add("settings", settingsRecord(settings))
	},
}

// The defaults that are not zero.
const (
	defaultLease            = 8 * time.Hour
	defaultLeaseWarning     = 30 * time.Minute
	defaultHistoryRetention = 400 * 24 * time.Hour
	defaultManualGrace      = 2 * time.Hour
	defaultCapMargin        = 5 * time.Minute
	DefaultStateDir         = ".napctl"
)

var (
	settingsSchema = decode.Schema{Attributes: []string{
		"minimise", "price_per_kwh", "min_saving_watts",
		"max_stops", "changes_need_apply", "manual_grace", "start_margin", "cap_margin",
		"quarantine_after", "quarantine_power_cycle", "quarantine_leave_on",
		"default_lease", "max_lease", "lease_warning", "admin_group",
		"state_dir", "history_retention",
		"co2_grams_per_kwh", "price_series", "co2_series", "currency",
		"calibration", // The nodes' decoder reads it.
	}}
	co2Type = decode.Number(0, 1e6, "a number of grams from 0 to 1000000, with no unit and no comma")
)

var groupType = decode.Checked(`be the name or the number of one Unix group, such as "wheel" or 10`, func(v cty.Value, _ *decode.Evaluation) (string, bool) {
	group, _ := decode.AsText(v)
	_, err := strconv.ParseUint(group, 10, 32)
	return group, (err == nil || v.Type() == cty.String) && decode.IsPrintable(group) && !strings.ContainsAny(group, ":,") && group == strings.TrimSpace(group)
})

var retentionType = decode.DurationThat(`be at least "1d"`, func(d time.Duration) bool { return d >= 24*time.Hour })

var minimiseType = decode.NewType(func(v cty.Value, at *decode.Evaluation) string {
	text, _ := decode.AsText(v)
	if choices := []string{"watts", "total_watts", "cost"}; !slices.Contains(choices, text) {
		at.Errorf("Invalid minimise", `minimise must be "watts", "total_watts" or "cost". %s`,
			diag.Hint(text, slices.Values(choices), "Write one of them."))
	}
	return text
})

func decodeSettings(l *loader, blocks []*syntax.Block) {
	block := l.OnlyBlock(blocks)
	for _, duplicate := range blocks[min(1, len(blocks)):] {
		decodeSettingsBlock(l, duplicate) // Its errors are reported too.
	}
	l.site.Settings = decodeSettingsBlock(l, block)
	checkFleetCost(l, l.site.Settings.PricePerKWh, block.Pos)
	warnOfImplausiblePrice(l, l.site.Settings, block.Pos)
}

func decodeSettingsBlock(l *loader, block *syntax.Block) Settings {
	body := l.Check(block, settingsSchema, "A settings block")
	var s Settings
	decodeObjective(body, &s)
	decodeLeaseTerms(body, &s)
	s.MaxStops = decode.MaxStops.Value(body, "max_stops")
	if needsApply, status := decode.Bool.Get(body, "changes_need_apply"); status == decode.Set {
		s.ChangesNeedApply = &needsApply
	}
	s.ManualGrace = decode.Duration.Or(body, "manual_grace", defaultManualGrace)
	s.StartMargin = decode.Duration.Value(body, "start_margin")
	s.CapMargin = decode.Duration.Or(body, "cap_margin", defaultCapMargin)
	s.Quarantine = l.nodes.DecodeQuarantines(body)
	s.AdminGroup = groupType.Value(body, "admin_group")
	s.StateDir = decode.Path.Or(body, "state_dir", DefaultStateDir)
	s.HistoryRetention = retentionType.Or(body, "history_retention", defaultHistoryRetention)
	s.CO2PerKWh = co2Type.Value(body, "co2_grams_per_kwh")
	s.PriceSeries = decode.Path.Value(body, "price_series")
	s.CO2Series = decode.Path.Value(body, "co2_series")
	s.Currency = decode.Label.Value(body, "currency")
	return s
}

func decodeLeaseTerms(body decode.Body, s *Settings) {
	s.MaxLease = decode.PositiveDuration.Value(body, "max_lease")
	s.LeaseWarning = decode.Duration.Or(body, "lease_warning", defaultLeaseWarning)
	s.DefaultLease = decode.PositiveDuration.Or(body, "default_lease", min(defaultLease, cmp.Or(s.MaxLease, defaultLease)))
	if s.MaxLease > 0 && s.DefaultLease > s.MaxLease {
		body.Report.Errorf(body.PosOf("default_lease"), "Invalid default_lease", "default_lease is longer than max_lease. Shorten it, or raise max_lease.")
	}
}

// decodeObjective reads what a plan minimises.
func decodeObjective(body decode.Body, s *Settings) {
	var price decode.Status
	objective := minimiseType.Value(body, "minimise")
	s.MinimiseCost, s.MinimiseTotal = objective == "cost", objective == "total_watts"
	s.PricePerKWh, price = decode.Money.Get(body, "price_per_kwh")
	saving := body.Attribute("min_saving_watts")
	s.MinSaving = decode.Watts.Value(body, "min_saving_watts")

	switch {
	case s.MinimiseCost && price == decode.Unset && !body.Misspells("price_per_kwh"):
		body.Report.Errorf(body.PosOf("price_per_kwh"), "Missing price_per_kwh",
			`minimise = "cost" requires price_per_kwh, to compare watts with cost_per_hour. Set it, to 0 if electricity is free.`)
	case s.MinimiseCost && price == decode.Set && s.PricePerKWh == 0 && s.MinSaving > 0:
		body.Report.Warnf(saving.Pos, "min_saving_watts has no effect", "At a price_per_kwh of 0, watts are worth nothing. Set a price, or remove min_saving_watts.")
	case overMoneyLimit(electricity(s.MinSaving, s.PricePerKWh)):
		body.Report.Errorf(saving.Pos, "Invalid min_saving_watts",
			"At price_per_kwh, min_saving_watts must be worth less than %d an hour. Lower it, or use a larger unit of currency.", decode.MoneyLimit)
	}
}

// checkFleetCost reports at the costliest node if cost_per_hour alone is too much, and otherwise at place.
func checkFleetCost(l *loader, price fleet.Money, place diag.Pos) {
	var draw fleet.Milliwatts
	var total, cost big.Int
	costliest := 0
	for i := range l.inventory.Nodes {
		node := &l.inventory.Nodes[i]
		draw += node.Watts
		total.Add(&total, cost.SetInt64(int64(node.CostPerHour)))
		if node.CostPerHour > l.inventory.Nodes[costliest].CostPerHour {
			costliest = i
		}
	}
	if overMoneyLimit(&total) {
		place = l.inventory.BlockOf(fleet.NodeID(costliest)).PosOf("cost_per_hour")
	}
	if overMoneyLimit(total.Add(&total, electricity(draw, price))) {
		l.Report.Errorf(place, "Costs too large", "With every node on, the fleet must cost less than %d an hour, electricity included. "+
			"Check cost_per_hour and price_per_kwh, or use a larger unit of currency.", decode.MoneyLimit)
	}
}

// warnOfImplausiblePrice stays silent if there are errors, since an error about costs already points to the price.
func warnOfImplausiblePrice(l *loader, s Settings, place diag.Pos) {
	why := energy.ImplausiblePrice(s.PricePerKWh.Amount(), s.Currency)
	if why != "" && diag.FirstError(l.Report.Diagnostics()) == nil {
		l.Report.Warnf(place, "Implausible price_per_kwh",
			"%g %s. Write whole units of money for one kWh: 25 cents a kWh and 250 a MWh are both 0.25.", s.PricePerKWh.Amount(), why)
	}
}

// electricity returns the cost of a draw for an hour, in billionths.
func electricity(draw fleet.Milliwatts, pricePerKWh fleet.Money) *big.Int {
	const kilowatt = 1_000_000
	cost := big.NewInt(int64(draw))
	return cost.Quo(cost.Mul(cost, big.NewInt(int64(pricePerKWh))), big.NewInt(kilowatt))
}

func overMoneyLimit(billionths *big.Int) bool {
	return billionths.Cmp(big.NewInt(decode.MoneyLimit*decode.CurrencyUnit)) >= 0
}

func settingsRecord(s Settings) record {
	r := record{}.flag("minimise_cost", s.MinimiseCost).number("price_per_kwh", int64(s.PricePerKWh)).
		number("min_saving_watts", int64(s.MinSaving)).optional("max_stops", s.MaxStops).
		flag("changes_need_apply", s.ChangesNeedApply != nil && *s.ChangesNeedApply).number("start_margin", int64(s.StartMargin)).
		number("default_lease", int64(s.DefaultLease)).number("max_lease", int64(s.MaxLease)).
		number("lease_warning", int64(s.LeaseWarning)).text("admin_group", s.AdminGroup).
		text("state_dir", s.StateDir).number("history_retention", int64(s.HistoryRetention)).
		number("co2_grams_per_kwh", int64(math.Float64bits(s.CO2PerKWh))).
		text("price_series", s.PriceSeries).text("co2_series", s.CO2Series).text("currency", s.Currency).
		flag("minimise_total", s.MinimiseTotal)
	if s.ManualGrace != defaultManualGrace {
		r = r.always("manual_grace", s.ManualGrace.String())
	}
	if s.CapMargin != defaultCapMargin {
		r = r.always("cap_margin", s.CapMargin.String())
	}
	return quarantineRecord(r, s.Quarantine)
}
