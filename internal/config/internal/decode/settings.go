package decode

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/zclconf/go-cty/cty"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/diag"
	"github.com/napctl/napctl/internal/config/internal/syntax"
)

// Settings is config.Settings.
type Settings struct {
	MinimiseCost  bool
	MinimiseTotal bool
	PricePerKWh   fleet.Money
	MinSaving     fleet.Milliwatts

	MaxStops         *int
	ChangesNeedApply *bool
	ManualGrace      time.Duration
	StartMargin      time.Duration

	DefaultLease, MaxLease, LeaseWarning time.Duration
	AdminGroup                           string

	StateDir         string
	HistoryRetention time.Duration

	CO2PerKWh              float64
	PriceSeries, CO2Series string
	Currency               string
}

// The defaults that are not zero.
const (
	defaultLease            = 8 * time.Hour
	defaultLeaseWarning     = 30 * time.Minute
	defaultHistoryRetention = 400 * day
	DefaultManualGrace      = 2 * time.Hour
	DefaultStateDir         = ".napctl"
)

var (
	settingsSchema = schema{attributes: []string{
		"minimise", "price_per_kwh", "min_saving_watts",
		"max_stops", "changes_need_apply", "manual_grace", "start_margin",
		"default_lease", "max_lease", "lease_warning", "admin_group",
		"state_dir", "history_retention",
		"co2_grams_per_kwh", "price_series", "co2_series", "currency",
	}}
	minimiseType  = &valueType[string]{decode: decodeMinimise}
	groupType     = &valueType[string]{decode: decodeGroup}
	pathType      = &valueType[string]{decode: decodePath}
	retentionType = &valueType[time.Duration]{decode: decodeRetention}
	co2Type       = numberType(0, 1e6, "a number of grams from 0 to 1000000, with no unit and no comma")
)

func decodeGroup(v cty.Value, at *site) string {
	group, _ := asText(v)
	_, err := strconv.ParseUint(group, 10, 32)
	if err != nil && v.Type() != cty.String || !printable(group) || strings.ContainsAny(group, ":,") || group != strings.TrimSpace(group) {
		at.must(`be the name or the number of one Unix group, such as "wheel" or 10`)
	}
	return group
}

func decodePath(v cty.Value, at *site) string {
	path, _ := asText(v)
	switch {
	case strings.TrimSpace(path) == "" || strings.ContainsFunc(path, unicode.IsControl):
		at.must("be a path, on one line. For the default, leave it out")
	case strings.HasPrefix(path, "~"):
		at.must("not start with ~, which would differ between users. Write the path in full")
	}
	return path
}

func decodeRetention(v cty.Value, at *site) time.Duration {
	d := decodeDuration(v, at)
	if d < day && !at.failed {
		at.must(`be at least "1d"`)
	}
	return d
}

func decodeMinimise(v cty.Value, at *site) string {
	text, _ := asText(v)
	if choices := []string{"watts", "total_watts", "cost"}; !slices.Contains(choices, text) {
		at.add(diag.Errorf(at.attribute.Pos, "Invalid minimise", `minimise must be "watts", "total_watts" or "cost". %s`,
			diag.Hint(text, slices.Values(choices), "Write one of them.")))
	}
	return text
}

// decodeSettings needs the nodes to have been decoded.
func (l *loader) decodeSettings(blocks []*syntax.Block) Settings {
	if len(blocks) == 0 {
		blocks = []*syntax.Block{{}} // An empty block gives the defaults.
	}
	var settings Settings
	var place diag.Pos
	for i, block := range blocks {
		if decoded := l.decodeSettingsBlock(block); i == 0 {
			settings, place = decoded, block.Pos
		} else {
			l.report.Errorf(block.Pos, "Duplicate settings", "There is already a settings block at %s. Merge the two.", place)
		}
	}
	l.checkFleetCost(settings.PricePerKWh, place)
	l.warnOfImplausiblePrice(settings, place)
	return settings
}

func (l *loader) decodeSettingsBlock(block *syntax.Block) Settings {
	l.noLabel(block)
	c := l.contents(block.Body, settingsSchema, "A settings block")
	var s Settings
	l.decodeAim(block, c, &s)
	l.decodeLeaseTerms(c, &s)
	s.MaxStops, _ = constant(l, c.attribute("max_stops"), maxStopsType)
	if needsApply, state := constant(l, c.attribute("changes_need_apply"), boolType); state == set {
		s.ChangesNeedApply = &needsApply
	}
	s.ManualGrace = constantOr(l, c.attribute("manual_grace"), durationType, DefaultManualGrace)
	s.StartMargin, _ = constant(l, c.attribute("start_margin"), durationType)
	s.AdminGroup, _ = constant(l, c.attribute("admin_group"), groupType)
	s.StateDir = constantOr(l, c.attribute("state_dir"), pathType, DefaultStateDir)
	s.HistoryRetention = constantOr(l, c.attribute("history_retention"), retentionType, defaultHistoryRetention)
	s.CO2PerKWh, _ = constant(l, c.attribute("co2_grams_per_kwh"), co2Type)
	s.PriceSeries, _ = constant(l, c.attribute("price_series"), pathType)
	s.CO2Series, _ = constant(l, c.attribute("co2_series"), pathType)
	s.Currency, _ = constant(l, c.attribute("currency"), labelType)
	return s
}

func (l *loader) decodeLeaseTerms(c contents, s *Settings) {
	s.MaxLease, _ = constant(l, c.attribute("max_lease"), deadlineType)
	s.LeaseWarning = constantOr(l, c.attribute("lease_warning"), durationType, defaultLeaseWarning)
	term := c.attribute("default_lease")
	s.DefaultLease = constantOr(l, term, deadlineType, min(defaultLease, cmp.Or(s.MaxLease, defaultLease)))
	if s.MaxLease > 0 && s.DefaultLease > s.MaxLease {
		l.report.Errorf(term.Pos, "Invalid default_lease", "default_lease is longer than max_lease. Shorten it, or raise max_lease.")
	}
}

// decodeAim reads what a plan minimises.
func (l *loader) decodeAim(block *syntax.Block, c contents, s *Settings) {
	var price status
	aim, _ := constant(l, c.attribute("minimise"), minimiseType)
	s.MinimiseCost, s.MinimiseTotal = aim == "cost", aim == "total_watts"
	s.PricePerKWh, price = constant(l, c.attribute("price_per_kwh"), moneyType)
	saving := c.attribute("min_saving_watts")
	s.MinSaving, _ = constant(l, saving, wattsType)

	switch {
	case s.MinimiseCost && price == unset && !c.meant("price_per_kwh"):
		l.report.Errorf(placeOf(c.attribute("price_per_kwh"), block), "Missing price_per_kwh",
			`minimise = "cost" requires price_per_kwh, to compare watts with cost_per_hour. Set it, to 0 if electricity is free.`)
	case s.MinimiseCost && price == set && s.PricePerKWh == 0 && s.MinSaving > 0:
		l.report.Warnf(saving.Pos, "min_saving_watts has no effect", "At a price_per_kwh of 0, watts are worth nothing. Set a price, or remove min_saving_watts.")
	case overMoneyLimit(electricity(s.MinSaving, s.PricePerKWh)):
		l.report.Errorf(saving.Pos, "Invalid min_saving_watts",
			"At price_per_kwh, min_saving_watts must be worth less than %d an hour. Lower it, or use a larger unit of currency.", moneyLimit)
	}
}
