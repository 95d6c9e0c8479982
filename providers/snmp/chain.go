package snmp

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/napctl/napctl/internal/util/wait"
	"github.com/napctl/napctl/providers"
)

const (
	// rowsPerScan is more than one PDU has outlets, and maxRows more than a chain has.
	rowsPerScan = 64
	maxRows     = 2048
)

// label is an outlet as a chain of PDUs shows it. The zero value is that of a row which does not exist.
type label struct{ pdu, outlet int }

// labelledTable is the OID of a table's entries. The table numbers its rows straight through a chain
// of PDUs, and says in two columns which outlet each row is. APC's rPDU2 tables are like that.
type labelledTable string

const pduColumn, outletColumn = ".2.", ".4."

// chain finds outlets in the labelled tables of one agent.
type chain struct {
	scanning *semaphore.Weighted
	scans    map[labelledTable]scan
}

// scan has the label of each row of a table, from row 1 on.
type scan struct {
	labels []label
	ended  time.Time
	err    error
}

// rows says where an outlet is in labelled tables. It is zero for other models.
type rows struct {
	state, control, meter labelledTable
	want                  label
}

// locate returns the outlet with the row that it has in one table. Only the OIDs of that table are of use.
func (a *agent) locate(ctx context.Context, t target, table labelledTable) (outlet, error) {
	if table == "" {
		return t.outlet, nil
	}
	row, err := a.rowOf(ctx, table, t.outlet.rows.want, t.timeout)
	return t.outlet.at(func(int) string { return "." + strconv.Itoa(row) }), err
}

func (a *agent) labelAt(ctx context.Context, table labelledTable, row int, timeout time.Duration) (label, error) {
	values, err := a.readOptional(ctx, timeout, string(table)+pduColumn+strconv.Itoa(row), string(table)+outletColumn+strconv.Itoa(row))
	pdu, hasPDU := number(values[0])
	outlet, hasOutlet := number(values[1])
	if err != nil || !hasPDU || !hasOutlet {
		return label{}, err
	}
	return label{int(pdu), int(outlet)}, nil
}

// labelsOf returns the labels of a table. It reads them anew if isStale says so of those that it has.
func (a *agent) labelsOf(ctx context.Context, table labelledTable, timeout time.Duration, isStale func([]label) bool) (labels []label, err error) {
	arrived := time.Now()
	err = holding(ctx, a.chain.scanning, func() error {
		if last := a.chain.scans[table]; last.ended.After(arrived) || last.labels != nil && !isStale(last.labels) {
			labels = last.labels
			return last.err
		}
		var err error
		for isFull := true; isFull && err == nil && len(labels) < maxRows; {
			more, errs := make([]label, rowsPerScan), make([]error, rowsPerScan)
			wait.All(rowsPerScan, rowsPerScan, func(i int) { more[i], errs[i] = a.labelAt(ctx, table, len(labels)+i+1, timeout) })
			labels, err, isFull = append(labels, more...), cmp.Or(errs...), more[rowsPerScan-1] != label{}
		}
		if err != nil {
			labels = nil
		}
		if ctx.Err() == nil {
			a.chain.scans[table] = scan{labels, time.Now(), err}
		}
		return err
	})
	return labels, err
}

// rowOf returns the row of an outlet. It checks the row's label each time, because the rows shift when a PDU leaves the chain.
// Without a pdu, the outlet's number is used as the row, unless that row could be another outlet.
func (a *agent) rowOf(ctx context.Context, table labelledTable, want label, timeout time.Duration) (int, error) {
	if want.pdu == 0 {
		return want.outlet, a.checkPlainRow(ctx, table, want.outlet, timeout)
	}
	for _, mustScan := range []bool{false, true} {
		labels, err := a.labelsOf(ctx, table, timeout, func(known []label) bool { return mustScan || !slices.Contains(known, want) })
		row := slices.Index(labels, want) + 1
		if err != nil {
			return 0, err
		}
		if row == 0 {
			break
		}
		if slices.Contains(labels[row:], want) {
			return 0, fmt.Errorf("two PDUs of the chain have the ID %d; give each its own", want.pdu)
		}
		if got, err := a.labelAt(ctx, table, row, timeout); got == want || err != nil {
			return row, err
		}
	}
	return 0, fmt.Errorf("%w: the chain has no outlet %d on a PDU with the ID %d; check pdu and outlet", providers.ErrNoTarget, want.outlet, want.pdu)
}

func (a *agent) checkPlainRow(ctx context.Context, table labelledTable, row int, timeout time.Duration) error {
	got, err := a.labelAt(ctx, table, row, timeout)
	if err != nil || got == (label{}) || got.outlet == row {
		return err
	}
	labels, err := a.labelsOf(ctx, table, timeout, func([]label) bool { return false })
	if i := slices.IndexFunc(labels, func(l label) bool { return l.outlet == row }); i >= 0 {
		return fmt.Errorf("%w: row %d of its table is outlet %d of PDU %d, and not outlet %[2]d; set pdu, as in pdu = %[5]d",
			providers.ErrNoTarget, row, got.outlet, got.pdu, labels[i].pdu)
	}
	return err
}
