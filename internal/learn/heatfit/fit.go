// Package heatfit fits a heat recirculation matrix to a log of watts and inlet temperatures.
package heatfit

import (
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/mat"

	"github.com/napctl/napctl/fleet"
)

// maxSlots bounds the time of a fit, which grows as the fourth power of the slots.
const maxSlots = 200

// Result is a matrix, and how well it explains the log.
type Result struct {
	// Slots are those given, with the fitted rows.
	Slots []fleet.Slot
	// Samples counts the rows that were used, and Skipped those with an empty cell.
	Samples, Skipped int
	// RMSError and WorstError are in kelvins, over the samples that were fitted.
	RMSError, WorstError float64
	WorstSlot            string
	// Explained is R²: the share of the rises' variance, about each inlet's mean, that the
	// matrix accounts for. It is negative where those means would do better.
	Explained float64
}

// Fit finds the matrix with no negative entry that has the least squared error.
func Fit(log string, slots []fleet.Slot) (*Result, error) {
	n := len(slots)
	if n < 1 || n > maxSlots {
		return nil, fmt.Errorf("a fit takes 1 to %d slots, and there are %d: group the nodes by chassis or rack", maxSlots, n)
	}
	s, err := readLog(log, slots)
	if err != nil {
		return nil, err
	}
	// With one row for each slot, any log would fit, and the error would say nothing.
	if s.rows < 2*n {
		return nil, fmt.Errorf("too little data: %d slots need at least %d complete rows, and the log has %d, besides %d with an empty cell: "+
			"log every column for longer", n, 2*n, s.rows, s.skipped)
	}
	watts, rises := mat.NewDense(s.rows, n, s.watts), mat.NewDense(s.rows, n, s.rises)
	var gram mat.SymDense
	gram.SymOuterK(1, watts.T())
	if j := firstDependent(&gram); j >= 0 {
		return nil, fmt.Errorf("too little data: the watts of slot %d (%s) are zero, or move only in step with earlier slots, "+
			"so its heat cannot be told apart: log while the slots' loads differ", j+1, slots[j].Name)
	}
	var moments mat.Dense
	moments.Mul(rises.T(), watts)
	result := &Result{Samples: s.rows, Skipped: s.skipped}
	for i, slot := range slots {
		if slot.Rise, err = nonNegative(&gram, moments.RawRowView(i)); err != nil {
			return nil, fmt.Errorf("the inlet of slot %d (%s) cannot be fitted: %w", i+1, slot.Name, err)
		}
		result.Slots = append(result.Slots, slot)
	}
	return result, result.measureErrors(watts, rises)
}

// firstDependent returns the first column that those before it explain, or -1.
func firstDependent(gram *mat.SymDense) int {
	// A column must differ from any mix of the others by a thousandth of its size.
	const leastShare = 1e-6
	for j := range gram.SymmetricDim() {
		var factors mat.Cholesky
		if !factors.Factorize(gram.SliceSym(0, j+1)) {
			return j
		}
		if own := factors.RawU().At(j, j); own*own < leastShare*gram.At(j, j) {
			return j
		}
	}
	return -1
}

func (r *Result) measureErrors(watts, rises *mat.Dense) error {
	var squares, spread float64
	for i, slot := range r.Slots {
		var fitted mat.VecDense
		fitted.MulVec(watts, mat.NewVecDense(len(slot.Rise), slot.Rise))
		mean := mat.Sum(rises.ColView(i)) / float64(r.Samples)
		for row := range r.Samples {
			rise := rises.At(row, i)
			miss := math.Abs(rise - fitted.AtVec(row))
			squares, spread = squares+miss*miss, spread+(rise-mean)*(rise-mean)
			if miss >= r.WorstError {
				r.WorstError, r.WorstSlot = miss, slot.Name
			}
		}
	}
	if spread < 1e-12 {
		return errors.New("too little data: no inlet ever moves against the supply: log while the loads change")
	}
	r.RMSError, r.Explained = math.Sqrt(squares/float64(r.Samples*len(r.Slots))), 1-squares/spread
	return nil
}
