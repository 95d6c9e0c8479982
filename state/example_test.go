package state_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/napctl/napctl/state"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "state")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)

	store, err := state.Open(ctx, dir)
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()
	if err := store.Commit(ctx, state.Change{Node: "worker1", Edit: func(r *state.Record) { r.Adopted = true }}); err != nil {
		log.Panic(err)
	}
	record, err := store.Record(ctx, "worker1")
	fmt.Println(record.Adopted, err)
	// Output: true <nil>
}
