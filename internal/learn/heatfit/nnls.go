package heatfit

import (
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"
)

var errAlike = errors.New("the slots' watts are too much alike: measure while their loads differ")

// nonNegative solves least squares with x ≥ 0, given AᵀA and Aᵀb, by block principal
// pivoting: it guesses which entries are above zero, and corrects many guesses at once.
func nonNegative(gram *mat.SymDense, moments []float64) ([]float64, error) {
	n := len(moments)
	free := slices.Repeat([]bool{true}, n)
	fewest, patience := n+1, 0
	for range 100 + 10*n {
		x, err := solveOver(gram, moments, free)
		if err != nil {
			return nil, err
		}
		var slopes mat.VecDense
		slopes.MulVec(gram, mat.NewVecDense(n, x))
		var wrong []int
		for j := range n {
			if free[j] && x[j] < 0 || !free[j] && slopes.AtVec(j)-moments[j] < -1e-10*math.Abs(moments[j]) {
				wrong = append(wrong, j)
			}
		}
		switch {
		case len(wrong) == 0:
			return x, nil
		case len(wrong) < fewest:
			fewest, patience = len(wrong), 3
		case patience > 0:
			patience--
		default:
			wrong = wrong[len(wrong)-1:] // One at a time is slower, but cannot cycle.
		}
		for _, j := range wrong {
			free[j] = !free[j]
		}
	}
	return nil, errAlike
}

// solveOver is plain least squares, with the entries that are not free held at zero.
func solveOver(gram *mat.SymDense, moments []float64, free []bool) ([]float64, error) {
	var set []int
	var side []float64
	for j, isFree := range free {
		if isFree {
			set, side = append(set, j), append(side, moments[j])
		}
	}
	x := make([]float64, len(free))
	if len(set) == 0 {
		return x, nil
	}
	var (
		part     mat.SymDense
		factors  mat.Cholesky
		solution mat.VecDense
	)
	part.SubsetSym(gram, set)
	if !factors.Factorize(&part) || factors.SolveVecTo(&solution, mat.NewVecDense(len(set), side)) != nil {
		return nil, errAlike
	}
	for i, j := range set {
		x[j] = solution.AtVec(i)
	}
	return x, nil
}
