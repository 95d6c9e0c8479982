// Package heatfit fits a heat recirculation matrix to samples of watts and inlet temperatures.
package heatfit

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/napctl/napctl/fleet"
	"gonum.org/v1/gonum/floats"
)

// maxSlots bounds the time of a fit, which grows as the fourth power of the slots.
const maxSlots = 200

// Samples is measurements of a room, in order of time.
type Samples struct {
	// watts and rises have one row after another, with a number for each slot. A rise is NaN for a gap.
	watts, rises  []float64
	rows, skipped int
}

// Add takes each slot's draw and inlet temperature, with NaN for a gap. A gap in an inlet costs only that inlet this
// sample. One in the watts or the supply costs the whole sample, since a missed reading is not a zero.
func (s *Samples) Add(watts, inlets []float64, supply float64) {
	if math.IsNaN(supply) || slices.ContainsFunc(watts, math.IsNaN) || !slices.ContainsFunc(inlets, isReading) {
		s.skipped++
		return
	}
	s.watts, s.rows = append(s.watts, watts...), s.rows+1
	for _, inlet := range inlets {
		s.rises = append(s.rises, inlet-supply)
	}
}

func isReading(value float64) bool { return !math.IsNaN(value) }

// Result is a matrix, and how well it explains the samples.
type Result struct {
	// Slots are those given, with the fitted rows.
	Slots []fleet.Slot
	// Samples counts those that were used, and Skipped those that lack watts, the supply or every inlet. Gaps counts the
	// inlets that are missing from the samples that were used.
	Samples, Skipped, Gaps int
	// Errors is over the samples that were fitted.
	Errors
	// HeldOut is the error, on the last fifth of the samples, of a matrix that was fitted to the others. It is nil if
	// those others do not determine a matrix.
	HeldOut *Errors
}

// Errors is how far a matrix is from some samples, in kelvins.
type Errors struct {
	Rows                 int
	RMSError, WorstError float64
	WorstSlot            string
	// Explained is R²: the share of the rises' variance, about each inlet's mean, that the
	// matrix accounts for. It is negative where those means would do better.
	Explained float64
}

// CheckSlots refuses more slots than can be fitted.
func CheckSlots(slots []fleet.Slot) error {
	if n := len(slots); n < 1 || n > maxSlots {
		return fmt.Errorf("a fit takes 1 to %d slots, and there are %d: group the nodes by chassis or rack", maxSlots, n)
	}
	return nil
}

// Fit finds the matrix with no negative entry that has the least squared error.
func Fit(s *Samples, slots []fleet.Slot) (*Result, error) {
	if err := CheckSlots(slots); err != nil {
		return nil, err
	}
	// With one row for each slot, any samples would fit, and the error would say nothing.
	n := len(slots)
	if s.rows < 2*n {
		return nil, fmt.Errorf("too little data: %d slots need at least %d usable samples, and there are %d, besides %d with missing watts, supply or inlets: "+
			"measure for longer", n, 2*n, s.rows, s.skipped)
	}
	all := room{slots, mat.NewDense(s.rows, n, s.watts), mat.NewDense(s.rows, n, s.rises)}
	fitted, err := all.fit()
	if err != nil {
		return nil, err
	}
	result := &Result{Slots: fitted, Samples: s.rows, Skipped: s.skipped, Gaps: len(slices.DeleteFunc(slices.Clone(s.rises), isReading))}
	var varies bool
	result.Errors, varies = all.errorsOf(fitted)
	if !varies {
		return nil, errors.New("too little data: no inlet ever moves against the supply: measure while the loads change")
	}
	// Neighbouring samples are alike, so samples held out at random would flatter the matrix.
	split := s.rows - max(s.rows/5, 1)
	if earlier, err := all.rowsFrom(0, split).fit(); err == nil {
		heldOut, _ := all.rowsFrom(split, s.rows).errorsOf(earlier)
		result.HeldOut = &heldOut
	}
	return result, nil
}

// room has a row for each sample, and a column for each slot.
type room struct {
	slots        []fleet.Slot
	watts, rises *mat.Dense
}

func (r room) rowsFrom(first, end int) room {
	return room{r.slots, r.watts.Slice(first, end, 0, len(r.slots)).(*mat.Dense), r.rises.Slice(first, end, 0, len(r.slots)).(*mat.Dense)}
}

// fit fits each inlet by itself, to the samples that have it.
func (r room) fit() ([]fleet.Slot, error) {
	var whole mat.SymDense
	whole.SymOuterK(1, r.watts.T())
	if j := firstDependent(&whole); j >= 0 {
		return nil, fmt.Errorf("too little data: the watts of slot %d (%s) are zero, or move only in step with earlier slots, "+
			"so its heat cannot be told apart: measure while the slots' loads differ", j+1, r.slots[j].Name)
	}
	fitted, n := slices.Clone(r.slots), len(r.slots)
	for i, slot := range r.slots {
		rises, gram := mat.Col(nil, i, r.rises), mat.NewSymDense(n, nil)
		var missing []float64
		for row, rise := range rises {
			if !isReading(rise) {
				rises[row], missing = 0, append(missing, r.watts.RawRowView(row)...)
			}
		}
		gram.CopySym(&whole)
		if len(missing) > 0 {
			gram.SymRankK(gram, -1, mat.NewDense(len(missing)/n, n, missing).T())
		}
		if readings := len(rises) - len(missing)/n; readings < n || len(missing) > 0 && firstDependent(gram) >= 0 {
			return nil, fmt.Errorf("too little data: the inlet of slot %d (%s) has %d readings, which do not tell the %d slots' heat apart: "+
				"measure for longer while that slot is on", i+1, slot.Name, readings, n)
		}
		var moments mat.VecDense
		moments.MulVec(r.watts.T(), mat.NewVecDense(len(rises), rises))
		var err error
		if fitted[i].Rise, err = nonNegative(gram, moments.RawVector().Data); err != nil {
			return nil, fmt.Errorf("the inlet of slot %d (%s) cannot be fitted: %w", i+1, slot.Name, err)
		}
	}
	return fitted, nil
}

// firstDependent returns the first column that those before it explain, or -1. It is a Cholesky factorisation that ends there.
func firstDependent(gram *mat.SymDense) int {
	// A column must differ from any mix of the others by a thousandth of its size.
	const leastShare = 1e-6
	n := gram.SymmetricDim()
	factors := mat.NewDense(n, n, nil)
	for j := range n {
		row := factors.RawRowView(j)
		for k := range j {
			row[k] = (gram.At(j, k) - floats.Dot(row[:k], factors.RawRowView(k)[:k])) / factors.At(k, k)
		}
		own := gram.At(j, j) - floats.Dot(row[:j], row[:j])
		if own <= leastShare*gram.At(j, j) {
			return j
		}
		row[j] = math.Sqrt(own)
	}
	return -1
}

// errorsOf also reports whether any inlet's rise varies.
func (r room) errorsOf(fitted []fleet.Slot) (e Errors, varies bool) {
	var squares, spread, readings float64
	e.Rows, _ = r.watts.Dims()
	for i, slot := range fitted {
		rises := mat.Col(nil, i, r.rises)
		known := slices.DeleteFunc(slices.Clone(rises), math.IsNaN)
		mean := floats.Sum(known) / float64(len(known))
		for row, rise := range rises {
			if !isReading(rise) {
				continue
			}
			miss := math.Abs(rise - floats.Dot(r.watts.RawRowView(row), slot.Rise))
			squares, spread, readings = squares+miss*miss, spread+(rise-mean)*(rise-mean), readings+1
			if miss >= e.WorstError {
				e.WorstError, e.WorstSlot = miss, slot.Name
			}
		}
	}
	e.RMSError, varies = math.Sqrt(squares/readings), spread > 1e-12
	if varies {
		e.Explained = 1 - squares/spread
	}
	return e, varies
}
