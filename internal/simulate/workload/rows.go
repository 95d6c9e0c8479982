package workload

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/util/phrase"
	"github.com/napctl/napctl/internal/util/table"
)

// A bad file's error lists faultsListed rows, and reading stops at faultsCounted.
const (
	faultsListed  = 5
	faultsCounted = 1000
)

// limitError is a fault after which no more rows are read.
type limitError struct{ error }

// each calls read for every row of data, and returns the rows' faults.
func (s *sheet) each(read func(*record)) error {
	var faults []error
	r := &record{sheet: s}
	for row, err := range s.Rows() {
		if fault, ok := errors.AsType[*table.Error](err); ok {
			row.Line, err = fault.Line, errors.New("the row "+fault.Problem)
		}
		if err == nil {
			if s.names != nil && row.Line == s.First.Line || s.comment != "" && strings.HasPrefix(row.Cells[0], s.comment) {
				continue
			}
			r.line = row.Line
			r.cells, r.err = s.checkCells(row.Cells)
			if r.err == nil {
				read(r)
			}
			err = r.err
		}
		if err == nil {
			continue
		}
		if _, ok := errors.AsType[limitError](err); ok {
			return s.errorAt(row.Line, "%w", err)
		}
		faults = append(faults, s.errorAt(row.Line, "%w", err))
		if len(faults) == faultsCounted {
			break
		}
	}
	if rest := len(faults) - faultsListed; rest > 0 {
		about := phrase.If(len(faults) == faultsCounted, "at least ")
		faults = append(faults[:faultsListed], fmt.Errorf("%s: bad rows not listed: %s%d", s.path, about, rest))
	}
	return errors.Join(faults...)
}

// checkCells checks that a row has a cell for each column, and no filled cell outside them.
func (s *sheet) checkCells(cells []string) (_ []string, err error) {
	if s.fixCells != nil {
		if cells, err = s.fixCells(cells); err != nil {
			return nil, err
		}
	}
	from, to := span(cells)
	switch {
	case len(cells) < s.width:
		return nil, fmt.Errorf("the row ends after cell %d of %d: add the missing cells or remove the line", len(cells), s.width)
	case to > s.width:
		return nil, fmt.Errorf("the row has %d cells, but the table has %d columns: remove the rest, or quote a cell that holds the separator", to, s.width)
	case from < s.margin && s.names == nil:
		return nil, errors.New("the row starts to the left of the first row: line up the columns")
	case s.names != nil && slices.Equal(cells, s.First.Cells):
		return nil, errors.New("the row repeats the header: remove it")
	}
	return cells, nil
}
