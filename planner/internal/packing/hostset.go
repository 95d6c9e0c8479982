package packing

import (
	"iter"
	"math/bits"
)

// hostSet has a bit for each host, so that a scan in order can skip the hosts that are not in it.
type hostSet []uint64

func newHostSet(hosts int) hostSet { return make(hostSet, (hosts+63)/64) }

func (s hostSet) has(h int) bool { return s[h>>6]>>(h&63)&1 != 0 }

func (s hostSet) set(h int, in bool) {
	s[h>>6] &^= 1 << (h & 63)
	if in {
		s[h>>6] |= 1 << (h & 63)
	}
}

func (s hostSet) each(yield func(int) bool) {
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			if !yield(i<<6 + bits.TrailingZeros64(word)) {
				return
			}
		}
	}
}

func (s hostSet) except(t hostSet) iter.Seq[int] {
	return func(yield func(int) bool) {
		for i, word := range s {
			for word &^= t[i]; word != 0; word &= word - 1 {
				if !yield(i<<6 + bits.TrailingZeros64(word)) {
					return
				}
			}
		}
	}
}
