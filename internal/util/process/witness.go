package process

import (
	"context"
	"os"
)

type witnessKey struct{}

// WithWitness has each command that is run under the context inherit a file. A lock on that then
// lasts for as long as the command does, even if napctl is killed first.
func WithWitness(ctx context.Context, file *os.File) context.Context {
	return context.WithValue(ctx, witnessKey{}, file)
}

func witnessesOf(ctx context.Context) []*os.File {
	if file, isSet := ctx.Value(witnessKey{}).(*os.File); isSet {
		return []*os.File{file}
	}
	return nil
}
