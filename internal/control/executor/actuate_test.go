package executor

import (
	"fmt"
	"slices"
	"testing"
)

func TestCommandsForOneSubjectRunInOrderAndDoNotPileUp(t *testing.T) {
	var q Actuations
	var given []*Actuation
	for i := range maxActuations {
		// Two managers' commands for one node share its queue.
		given = append(given, &Actuation{Manager: fmt.Sprint("m", i%2), Node: "n1", Level: i})
		if isDue, err := q.Add(given[i]); err != nil || isDue != (i == 0) {
			t.Errorf("command %d: due %v, %v", i, isDue, err)
		}
	}
	if _, err := q.Add(&Actuation{Node: "n1"}); err == nil {
		t.Error("a full queue took another command")
	}
	for _, other := range []*Actuation{{Node: "n2"}, {Manager: "n1"}} {
		if isDue, err := q.Add(other); !isDue || err != nil {
			t.Errorf("%+v waits for n1: %v", other, err)
		}
	}
	var ran []*Actuation
	for due := given[0]; due != nil; due = q.Done(due) {
		ran = append(ran, due)
	}
	if !slices.Equal(ran, given) {
		t.Errorf("ran %v, want %v", ran, given)
	}
	if isDue, _ := q.Add(&Actuation{Node: "n1"}); !isDue {
		t.Error("a command waits in an empty queue")
	}
}
