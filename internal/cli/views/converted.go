package views

import (
	"fmt"
	"io"

	"github.com/napctl/napctl/internal/cli/importer"
)

// Converted shows an imported configuration, byte for byte.
func (t Text) Converted(r *importer.Result) error {
	_, err := io.WriteString(t.Out, r.HCL)
	return err
}

// Converted writes an imported configuration and the notes on it.
func (j JSON) Converted(r *importer.Result) error {
	type noteJSON struct {
		File string `json:"file"`
		Line int    `json:"line,omitempty"`
		Text string `json:"text"`
	}
	notes := make([]noteJSON, len(r.Notes))
	for i, note := range r.Notes {
		notes[i] = noteJSON{note.File, note.Line, note.Text}
	}
	return j.write(struct {
		FormatVersion int        `json:"format_version"`
		HCL           string     `json:"hcl"`
		Notes         []noteJSON `json:"notes"`
	}{formatVersion, r.HCL, notes})
}

// ImportNotes shows what an import left out, and what the user must add.
func ImportNotes(out io.Writer, notes []importer.Note) {
	for _, note := range notes {
		_, _ = fmt.Fprintln(out, yellow.Render("Note:"), printable(note.String()))
	}
}
