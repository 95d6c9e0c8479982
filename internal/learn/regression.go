package learn

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/napctl/napctl/internal/util/collect"
)

// negligible is the share of a variance that is put down to rounding.
const negligible = 1e-12

// equation is a linear model, with a coefficient for each input.
type equation struct {
	constant     float64
	coefficients []float64
}

func (e equation) at(values []float64) float64 {
	sum := e.constant
	for i, coefficient := range e.coefficients {
		sum += coefficient * values[i]
	}
	return sum
}

// parameters counts the constant, and the coefficients that are not zero.
func (e equation) parameters() int {
	return 1 + floats.Count(func(coefficient float64) bool { return coefficient != 0 }, e.coefficients)
}

// regress fits an equation in some of the inputs by least squares, and drops the terms that explain too little.
func regress(rows []sample, inputs []int) equation {
	inputs = collect.Filter(inputs, func(i int) bool { return varies(rows, inputOf(i)) })
	e := equation{coefficients: make([]float64, len(rows[0].inputs))}
	if len(inputs) == 0 || !varies(rows, targetOf) {
		e.constant = meanTarget(rows)
		return e
	}
	data := mat.NewDense(len(rows), len(inputs)+1, nil)
	for r, row := range rows {
		for column, i := range inputs {
			data.Set(r, column, row.inputs[i])
		}
		data.Set(r, len(inputs), row.target)
	}
	// Correlations keep the equations well conditioned whatever the units.
	var c correlations
	stat.CorrelationMatrix(&c.SymDense, data, nil)
	column := make([]float64, len(rows))
	spread := func(j int) (mean, deviation float64) { return stat.MeanStdDev(mat.Col(column, j, data), nil) }
	mean, deviation := spread(len(inputs))
	e.constant = mean
	terms, weights := c.choose(len(rows))
	for k, term := range terms {
		inputMean, inputDeviation := spread(term)
		e.coefficients[inputs[term]] = weights[k] * deviation / inputDeviation
		e.constant -= e.coefficients[inputs[term]] * inputMean
	}
	return e
}

// correlations are those of some inputs and, last, the target.
type correlations struct{ mat.SymDense }

// choose returns the terms to keep, and their standardised coefficients. It drops the
// term that explains least for as long as Akaike's criterion, in Mallows's form, improves.
func (c *correlations) choose(rows int) (terms []int, weights []float64) {
	unexplained := 1.0
	for term := range c.SymmetricDim() - 1 {
		// One degree of freedom must be left to judge the others by.
		if w, u, independent := c.solve(append(terms, term)); independent && len(terms)+2 < rows {
			terms, weights, unexplained = append(terms, term), w, u
		}
	}
	price := max(2*unexplained/float64(rows-len(terms)-1), negligible)
	for len(terms) > 0 {
		var bestTerms []int
		var bestWeights []float64
		least := math.Inf(1)
		for k := range terms {
			fewer := slices.Concat(terms[:k], terms[k+1:])
			if w, u, solved := c.solve(fewer); solved && u < least {
				bestTerms, bestWeights, least = fewer, w, u
			}
		}
		if least-unexplained >= price {
			break
		}
		terms, weights, unexplained = bestTerms, bestWeights, least
	}
	return terms, weights
}

// solve returns the terms' weights, and the share of the target's variance that
// they leave. It fails if the last term only repeats the others.
func (c *correlations) solve(terms []int) (weights []float64, unexplained float64, independent bool) {
	// A term must differ from any mix of the others by a ten-thousandth of its spread.
	const leastShare = 1e-8
	n := len(terms)
	if n == 0 {
		return nil, 1, true
	}
	var among mat.SymDense
	among.SubsetSym(&c.SymDense, terms)
	var factors mat.Cholesky
	if !factors.Factorize(&among) || math.Pow(factors.RawU().At(n-1, n-1), 2) < leastShare {
		return nil, 0, false
	}
	withTarget, solution := mat.NewVecDense(n, nil), mat.NewVecDense(n, nil)
	for k, term := range terms {
		withTarget.SetVec(k, c.At(term, c.SymmetricDim()-1))
	}
	if factors.SolveVecTo(solution, withTarget) != nil {
		return nil, 0, false
	}
	return solution.RawVector().Data, max(1-mat.Dot(solution, withTarget), 0), true
}
