package forecast

import (
	"math"
	"slices"
	"time"
)

const (
	// hysteresis is how many times more a node must be worth to be woken than to be left on. A start wears the hardware
	// and gives nothing until it is over.
	hysteresis = 6
	// settling is how long a node's worth takes to fall, so that a short job's coming and going does not switch it.
	settling = 3 * time.Minute
	// priceAtAnHour is priceOfWait for an hour's patience, in hours. It is set so that waits match an idle timer's.
	priceAtAnHour = 3
	// maxBlocks bounds the stored size.
	maxBlocks = 32
)

// A block is the spare nodes above the block before it, or above the demand. Each block is worth less than the last.
type block struct {
	UpTo int `json:"up_to"`
	// Worth is the waits that are saved for each second that as many of these nodes as a typical job takes are idle.
	Worth float32 `json:"worth"`
}

// priceOfWait is the seconds for which a typical job's nodes may idle to save one wait. It grows faster than the patience,
// as the benefit of an idle timer does: a longer timer bridges more gaps, and also keeps the nodes of earlier, higher peaks.
func priceOfWait(patience time.Duration) float64 {
	hours := max(patience.Hours(), 0)
	return priceAtAnHour * 3600 * hours * math.Sqrt(hours)
}

// updateWorth updates the worth of the spares, given the demand at the last update and the time since. It does not depend on
// the patience, so one Forecaster can answer for any patience.
func (f *Forecaster) updateWorth(before int, elapsed time.Duration) {
	o := f.outlook()
	var room [predictorCount * maxBins]block
	f.Spares = mergeClosest(smooth(f.Spares, o.blocks(room[:0], f.boot), f.Demand, before, elapsed))
}

// blocks appends what the spares are worth by this outlook alone.
//
// A job needs all its nodes, so a spare is worth nothing without the others up to the level of some job. Levels are
// therefore pooled until each block is worth less than the one below. Then, at any price, the best number to keep is
// that of the blocks which pay for themselves.
func (o *outlook) blocks(blocks []block, boot time.Duration) []block {
	var (
		levels [predictorCount * maxBins]int
		saved  [predictorCount * maxBins]float64
		n      int
		total  float64
	)
	// closeAt gives the newest block its lower edge, and pools it with those above that are worth as much.
	closeAt := func(edge int) {
		for ; n > 1 && saved[n-2]*float64(levels[n-1]-edge) >= saved[n-1]*float64(levels[n-2]-levels[n-1]); n-- {
			saved[n-2] += saved[n-1]
		}
	}
	for level, rates := range o.levels() {
		closeAt(level)
		levels[n], saved[n] = level, 0
		for _, rate := range rates {
			saved[n] += rate
		}
		total += saved[n]
		n++
	}
	closeAt(o.demand)
	// A job that waits for a boot holds up those that arrive behind it, so a wait costs more at a busy time.
	crowding := (1 + total*boot.Seconds()) / (1 + o.meanRate*boot.Seconds())
	for edge := o.demand; n > 0; n-- {
		worth := saved[n-1] * crowding * o.jobSize / float64(levels[n-1]-edge)
		blocks = append(blocks, block{UpTo: levels[n-1], Worth: float32(min(worth, maxTally))})
		edge = levels[n-1]
	}
	return blocks
}

// smooth moves each node's held worth towards its fresh worth with hysteresis: down gradually, and up only to a share of it.
// That acts as a dead band for every price at once. The nodes up to busy were in use, and so are on.
func smooth(held, fresh []block, demand, busy int, elapsed time.Duration) []block {
	unsettled := float32(math.Exp(-elapsed.Seconds() / settling.Seconds()))
	blocks := make([]block, 0, len(held)+len(fresh))
	for edge := demand; len(fresh) > 0; {
		for len(held) > 0 && held[0].UpTo <= edge {
			held = held[1:]
		}
		next := fresh[0]
		switch {
		case edge < busy:
			next.UpTo = min(next.UpTo, busy)
		case len(held) > 0:
			next.UpTo = min(next.UpTo, held[0].UpTo)
			if was := held[0].Worth; was > next.Worth {
				next.Worth += (was - next.Worth) * unsettled
			} else {
				next.Worth = max(was, next.Worth/hysteresis)
			}
		default:
			next.Worth /= hysteresis
		}
		edge = next.UpTo
		if edge == fresh[0].UpTo {
			fresh = fresh[1:]
		}
		if last := len(blocks) - 1; last >= 0 && blocks[last].Worth <= next.Worth {
			blocks[last].UpTo = next.UpTo
		} else {
			blocks = append(blocks, next)
		}
	}
	return blocks
}

// mergeClosest merges the neighbouring blocks that are closest in worth, until at most maxBlocks are left.
func mergeClosest(blocks []block) []block {
	for len(blocks) > maxBlocks {
		i := cheapest(len(blocks)-1, func(i int) float32 { return blocks[i].Worth / blocks[i+1].Worth })
		blocks = slices.Delete(blocks, i, i+1)
	}
	return blocks
}
