package config

import (
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/energy"
)

// Flexible is a demand's flexible block. The demand applies for one unbroken stretch of RunFor in each of its windows.
type Flexible struct {
	RunFor   time.Duration
	Minimise energy.Measure
}

// SeriesSetting returns the name of the setting that has the series to go by.
func (f Flexible) SeriesSetting() string {
	if f.Minimise == energy.Carbon {
		return "co2_series"
	}
	return "price_series"
}

var flexibleSchema = decode.Schema{Attributes: []string{"run_for", "minimise"}}

func decodeFlexible(l *loader, demand *fleet.Demand, body decode.Body) {
	blocks := syntax.BlocksOf(body.Blocks, "flexible")
	if len(blocks) == 0 {
		return
	}
	block := l.OnlyBlock(blocks)
	own, errorsBefore := l.Check(block, flexibleSchema, "A flexible block"), l.Report.Errors()
	var f Flexible
	f.RunFor, _ = decode.DurationThat("be a minute or more", func(d time.Duration) bool { return d >= time.Minute }).Required(own, "run_for")
	f.Minimise, _ = decode.Choice(energy.Price, energy.Carbon).Required(own, "minimise")
	if l.Report.Errors() > errorsBefore {
		return
	}
	if len(syntax.BlocksOf(body.Blocks, "during")) == 0 && !body.Misspells("during") {
		l.Report.Errorf(block.Pos, "Missing during", "A flexible demand runs once in each window, and this one has none. Add a during block.")
	}
	for _, window := range demand.During {
		if window.Length() < f.RunFor {
			l.Report.Errorf(own.PosOf("run_for"), "Invalid run_for", "run_for is %s, and a window of the demand lasts only %s. Shorten run_for, or widen the window.", f.RunFor, window.Length())
			break
		}
	}
	if !l.hasSetting(f.SeriesSetting()) {
		l.Report.Warnf(own.PosOf("minimise"), "No "+f.SeriesSetting(), "The settings have no %s, so the demand always takes the earliest stretch. Add one.", f.SeriesSetting())
	}
	l.site.Flexible[demand.Name] = f
}
