package energy

import (
	"regexp"
	"slices"
	"strings"

	"github.com/napctl/napctl/internal/util/table"
)

// This file has what is peculiar to the price exports of ENTSO-E's Transparency Platform.

var (
	// biddingZoneHeading ends the header of the older exports. Their rows have no cell for it.
	biddingZoneHeading = regexp.MustCompile(`(?mi)^([" ]*MTU\b.*)[,;\t][" ]*BZN\|[^,;\t\n]*$`)
	// marketTimeUnit heads the column of periods.
	marketTimeUnit = regexp.MustCompile(`^mtu\b`)
	laterSequence  = regexp.MustCompile(`[2-9]$`)
)

// parseTable is table.Parse, but lets the rows lack a cell under the name of the bidding zone.
func parseTable(text string) (*table.Table, error) {
	t, err := table.Parse(text)
	if err != nil && biddingZoneHeading.MatchString(text) {
		return table.Parse(biddingZoneHeading.ReplaceAllString(text, "$1"))
	}
	return t, err
}

// keepDayAhead reduces an export to the day-ahead prices of one auction. It leaves any other sheet as it is.
func (s *sheet) keepDayAhead() error {
	if !slices.ContainsFunc(s.Columns, marketTimeUnit.MatchString) || !slices.ContainsFunc(s.Columns, isDayAheadPrice) {
		return nil
	}
	if areas := s.cellsUnder(regexp.MustCompile(`^area$`)); len(areas) > 1 {
		return errorAt(s.HeaderLine, "is the header of prices for several areas, such as %.40q and %.40q: export one area",
			strings.ToUpper(areas[0]), strings.ToUpper(areas[1]))
	}
	for _, column := range slices.Backward(s.where(func(c int) bool { return strings.HasPrefix(s.Columns[c], "intraday") })) {
		s.Columns = slices.Delete(s.Columns, column, column+1)
		for i, row := range s.Rows {
			s.Rows[i].Cells = slices.Delete(row.Cells, column, column+1)
		}
	}
	if sequence := slices.Index(s.Columns, "sequence"); sequence >= 0 {
		s.keepMainAuction(sequence, slices.IndexFunc(s.Columns, isDayAheadPrice))
	}
	return nil
}

func isDayAheadPrice(heading string) bool { return strings.HasPrefix(heading, "day-ahead price") }

// keepMainAuction drops the rows of the other auctions, if the main one has prices. The main auction is the coupled
// European one: "Sequence 1" or "Without Sequence". In Germany and Austria, "Sequence 2" is a separate auction at EXAA.
func (s *sheet) keepMainAuction(sequence, price int) {
	isMain := map[string]bool{}
	for _, row := range s.Rows {
		if name := row.Cells[sequence]; !table.IsMissing(row.Cells[price]) && !laterSequence.MatchString(name) {
			isMain[name] = true
		}
	}
	if len(isMain) > 0 {
		s.Rows = slices.DeleteFunc(s.Rows, func(row table.Row) bool { return !isMain[row.Cells[sequence]] })
	}
}
