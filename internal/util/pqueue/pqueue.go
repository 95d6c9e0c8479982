// Package pqueue is a typed priority queue. container/heap would box every item.
package pqueue

import "cmp"

// Queue yields items by rising priority, and equal ones in the order that they
// came, which keeps its users deterministic. The zero value is empty.
type Queue[P cmp.Ordered, T any] struct {
	heap   []entry[P, T]
	pushed uint64
}

type entry[P cmp.Ordered, T any] struct {
	priority P
	arrival  uint64
	item     T
}

func (e *entry[P, T]) before(other *entry[P, T]) bool {
	return e.priority < other.priority || e.priority == other.priority && e.arrival < other.arrival
}

// Len returns the number of items.
func (q *Queue[P, T]) Len() int { return len(q.heap) }

// Push adds an item.
func (q *Queue[P, T]) Push(priority P, item T) {
	q.pushed++
	q.heap = append(q.heap, entry[P, T]{priority, q.pushed, item})
	for i := len(q.heap) - 1; i > 0; {
		parent := (i - 1) / 2
		if !q.heap[i].before(&q.heap[parent]) {
			break
		}
		q.heap[i], q.heap[parent] = q.heap[parent], q.heap[i]
		i = parent
	}
}

// Peek returns the first item of a queue that is not empty.
func (q *Queue[P, T]) Peek() (P, T) { return q.heap[0].priority, q.heap[0].item }

// Pop removes the first item of a queue that is not empty.
func (q *Queue[P, T]) Pop() (P, T) {
	first, last := q.heap[0], len(q.heap)-1
	q.heap[0] = q.heap[last]
	q.heap = q.heap[:last]
	for i := 0; ; {
		child := 2*i + 1
		if child+1 < last && q.heap[child+1].before(&q.heap[child]) {
			child++
		}
		if child >= last || !q.heap[child].before(&q.heap[i]) {
			return first.priority, first.item
		}
		q.heap[i], q.heap[child] = q.heap[child], q.heap[i]
		i = child
	}
}
