package reconcile

import (
	"context"
	"io"

	"github.com/napctl/napctl/state"
)

// Export writes the state as JSON.
func (s *Site) Export(ctx context.Context, w io.Writer, options state.ExportOptions) error {
	return s.store.Export(ctx, w, options)
}

// Import puts an export in the place of the state. Unless replace is set, it refuses a state that is in use.
func (r *Run) Import(ctx context.Context, export *state.Export, from string, replace bool) error {
	if err := r.store.Import(ctx, export, state.ImportOptions{Replace: replace}); err != nil {
		return err
	}
	return r.store.Commit(ctx, r.note("", "import", from))
}
