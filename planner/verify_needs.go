package planner

import "github.com/napctl/napctl/fleet"

// condition says that a need holds, with unknown nodes counted if it is lenient.
type condition struct {
	need    *fleet.Need
	lenient bool
}

// span is the time from the beginning of one step to the end of another.
type span struct{ from, until int }

// proofKey leaves out of a span all that cannot matter, so that the steps of a
// whole rack share one proof.
type proofKey struct {
	condition
	past, future int
}

// holdsThroughout reports whether a condition is sure to be true throughout a span.
//
// It is enough that the need holds by nodes that are up when the span begins. Each of those nodes must stay up until the
// span ends, or stop only once the condition is sure to hold without it. At any instant, either none of the nodes has begun
// to stop, or one has and the proof for that stop takes over.
func (v *verifier) holdsThroughout(c condition, during span) bool {
	if c.need == nil {
		return true
	}
	// Steps that share a wide need would each prove it anew. They also share the waits that stand for its nodes, so one
	// proof between those waits serves them all.
	if len(c.need.Parts) > narrowNeed {
		for _, from := range v.waitsAmong(v.order.earlier[during.from]) {
			for _, until := range v.waitsAmong(v.order.later[during.until]) {
				if v.cachedProof(c, span{from, until}) {
					return true
				}
			}
		}
	}
	return v.cachedProof(c, during)
}

// narrowNeed is the number of parts up to which a need is cheap to prove for each step.
const narrowNeed = 4

// waitsAmong returns the first few waits among the steps, and "no step".
func (v *verifier) waitsAmong(steps []int) []int {
	waits := []int{0}
	for _, id := range steps {
		if v.steps[id-1].Action == Wait && len(waits) <= narrowNeed {
			waits = append(waits, id)
		}
	}
	return waits
}

func (v *verifier) cachedProof(c condition, during span) bool {
	key := proofKey{c, v.order.past(during.from), v.order.future(during.until)}
	proven, tried := v.proofs[key]
	if !tried {
		v.proofs[key] = false // A proof may not rest on itself.
		proven = v.prove(c, during)
		v.proofs[key] = proven
	}
	return proven
}

func (v *verifier) prove(c condition, during span) bool {
	supports := func(id fleet.NodeID, replaceable bool) bool {
		if v.unknown[id] {
			return c.lenient
		}
		if !v.isUpBy(id, during.from) {
			return false
		}
		stop := v.stop[id]
		if stop == 0 || v.order.precedes(during.until, stop) {
			return true
		}
		// The proof for a stop relies only on proofs for later stops, so that no proof is circular.
		forwards := stop > during.from || v.steps[during.from-1].Action != Stop
		return replaceable && forwards && v.cachedProof(c, span{stop, during.until})
	}
	if !c.need.NeedsAll() {
		return c.need.Holds(func(id fleet.NodeID) bool { return supports(id, true) })
	}
	for _, part := range c.need.Parts {
		if part.Need != nil && !v.holdsThroughout(condition{part.Need, c.lenient}, during) || part.Need == nil && !supports(part.Node, false) {
			return false
		}
	}
	return true
}

// isUpBy reports whether a node is sure to count from when a step begins until its own stop.
func (v *verifier) isUpBy(id fleet.NodeID, step int) bool {
	return v.counts[id] || v.order.precedes(v.start[id], step) ||
		v.isReady(id) && v.holdsThroughout(condition{v.Fleet.Nodes[id].RunNeeds, true}, span{step, v.stop[id]})
}

type momentKey struct {
	condition
	step int
}

// mightHold reports whether a condition could be true just before a step begins.
func (v *verifier) mightHold(c condition, step int) bool {
	key := momentKey{c, step}
	might, known := v.mightHoldAt[key]
	if !known {
		might = c.need.Holds(func(id fleet.NodeID) bool {
			switch {
			case v.unknown[id]:
				return c.lenient
			case v.order.precedes(v.stop[id], step):
				return false
			case v.start[id] != 0:
				return !v.order.precedes(step, v.start[id])
			default:
				return v.counts[id] || v.isReady(id) && v.mightHold(condition{v.Fleet.Nodes[id].RunNeeds, true}, step)
			}
		})
		v.mightHoldAt[key] = might
	}
	return might
}
