package fleetgen

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/napctl/napctl/fleet"
)

// SetCover reads a set cover problem in the OR-Library's format. A column
// becomes a node that draws its cost in watts, and a row a requested node that
// draws nothing and needs one of its columns.
func SetCover(text []byte) (*Instance, error) {
	var numbers []int
	for field := range strings.FieldsSeq(string(text)) {
		number, err := strconv.ParseUint(field, 10, 30)
		if err != nil {
			return nil, fmt.Errorf("%.20q is not a count, a cost or a column", field)
		}
		numbers = append(numbers, int(number))
	}
	if len(numbers) < 2 || len(numbers)-2 < numbers[1] {
		return nil, errors.New("the file ends before the last column's cost")
	}
	rows, columns := numbers[0], numbers[1]
	var b builder
	for i, cost := range numbers[2 : 2+columns] {
		b.add(cost, nil, "col%d", i+1)
	}
	numbers = numbers[2+columns:]
	for row := 1; row <= rows; row++ {
		if len(numbers) == 0 || len(numbers) <= numbers[0] {
			return nil, fmt.Errorf("the file ends in row %d of %d", row, rows)
		}
		covers := make([]fleet.NodeID, numbers[0])
		if len(covers) == 0 {
			return nil, fmt.Errorf("no column covers row %d", row)
		}
		for i := range covers {
			column := numbers[1+i]
			if column < 1 || column > columns {
				return nil, fmt.Errorf("row %d names column %d of %d", row, column, columns)
			}
			covers[i] = fleet.NodeID(column - 1)
		}
		b.requested = append(b.requested, b.add(0, anyOf(covers...), "row%d", row))
		numbers = numbers[1+len(covers):]
	}
	if len(numbers) > 0 {
		return nil, errors.New("the file goes on after its last row")
	}
	return b.finish()
}
