package views

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/learn/heatfit"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
)

// poorFit is the R² below which a matrix leaves more unexplained than it explains.
const poorFit = 0.5

// MatrixFile returns a fitted matrix in the format that a thermal block reads. The file's comments say how well the matrix fits.
func MatrixFile(f *fleet.Fleet, r *heatfit.Result) string {
	slots := collect.Map(r.Slots, func(slot fleet.Slot) string { return strconv.Quote(fleet.FoldHosts(f.Names(slot.Nodes))) })
	p := &page{}
	p.line("# %s", strings.Join(fitQuality(r), "\n# "))
	p.line("# Kelvins per watt, for scale = 1. A row is an inlet, and a column a source.\n# slots = [%s]", strings.Join(slots, ", "))
	for _, slot := range r.Slots {
		p.line("%s", strings.Join(collect.Map(slot.Rise, func(rise float64) string { return strconv.FormatFloat(rise, 'e', 5, 64) }), "\t"))
	}
	return p.String()
}

func fitQuality(r *heatfit.Result) []string {
	lines := []string{
		fmt.Sprintf("Fitted %s to %s%s; %d with no watts, supply or inlet left out.",
			count(len(r.Slots), "slot"), count(r.Samples, "sample"), phrase.If(r.Gaps > 0, ", which lack "+count(r.Gaps, "inlet reading")), r.Skipped),
		"On those samples " + describeFitErrors(r.Errors),
	}
	if r.HeldOut != nil {
		lines = append(lines, fmt.Sprintf("On the last %d, left out of a second fit, %s", r.HeldOut.Rows, describeFitErrors(*r.HeldOut)))
	} else {
		lines = append(lines, "There are too few samples to test a fit on some that it has not seen, so that error is too low.")
	}
	if cmp.Or(r.HeldOut, &r.Errors).Explained < poorFit {
		lines = append(lines, "That is a poor fit. Check the slots and the supply, and measure loads that differ more and last longer.")
	}
	return lines
}

func describeFitErrors(e heatfit.Errors) string {
	return fmt.Sprintf("the error is %.3f K (RMS), at worst %.3f K (%s), and R² is %.3f.", e.RMSError, e.WorstError, printable(e.WorstSlot), e.Explained)
}

type fitErrorsJSON struct {
	Samples    int     `json:"samples"`
	RMSError   float64 `json:"rms_error_kelvins"`
	WorstError float64 `json:"worst_error_kelvins"`
	WorstSlot  string  `json:"worst_slot"`
	RSquared   float64 `json:"r_squared"`
}

func newFitErrorsJSON(e *heatfit.Errors) *fitErrorsJSON {
	if e == nil {
		return nil
	}
	return &fitErrorsJSON{e.Rows, rounded(e.RMSError), rounded(e.WorstError), e.WorstSlot, rounded(e.Explained)}
}

// Fitted shows the matrix. If the matrix was saved to a file, Fitted shows only how well it fits.
func (t Text) Fitted(f *fleet.Fleet, r *heatfit.Result, savedAs string) error {
	if savedAs == "" {
		return t.say("%s", strings.TrimSuffix(MatrixFile(f, r), "\n"))
	}
	return t.say("%s\nThe matrix is in %s.", strings.Join(fitQuality(r), "\n"), printable(savedAs))
}

// Fitted writes the matrix, and how well it fits.
func (j JSON) Fitted(_ *fleet.Fleet, r *heatfit.Result, _ string) error {
	names := collect.Map(r.Slots, func(slot fleet.Slot) string { return slot.Name })
	matrix := collect.Map(r.Slots, func(slot fleet.Slot) []float64 { return slot.Rise })
	return j.write(struct {
		FormatVersion int `json:"format_version"`
		*fitErrorsJSON
		Skipped int            `json:"skipped"`
		Gaps    int            `json:"missing_inlets"`
		HeldOut *fitErrorsJSON `json:"held_out"`
		Slots   []string       `json:"slots"`
		Matrix  [][]float64    `json:"matrix"`
	}{formatVersion, newFitErrorsJSON(&r.Errors), r.Skipped, r.Gaps, newFitErrorsJSON(r.HeldOut), names, matrix})
}
