package views

import (
	"fmt"
	"io"
	"strings"

	"github.com/napctl/napctl/internal/cli/importer"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/phrase"
)

// Initialised says what was written, and what to do next.
func (t Text) Initialised(dir string, paths []string) error {
	p := t.page()
	p.line("Wrote %s. The devices are simulated, so nothing real is switched.", printable(strings.Join(paths, " and ")))
	p.line("\nNext%s:", phrase.If(dir != ".", ", in "+printable(dir)))
	p.table("  ", [][]string{
		{bold.Render("napctl plan"), "shows what would be switched, and why"},
		{bold.Render("napctl apply"), "asks, and then switches it"},
		{bold.Render("napctl status"), "shows each node's power"},
	})
	return t.show(p)
}

// Initialised lists the files that were written.
func (j JSON) Initialised(_ string, paths []string) error { return j.files(paths) }

// Formatted lists the files that were not in the canonical layout.
func (t Text) Formatted(changed []string) error {
	p := t.page()
	for _, name := range changed {
		p.line("%s", printable(name))
	}
	return t.show(p)
}

// Formatted lists the files that were not in the canonical layout.
func (j JSON) Formatted(changed []string) error { return j.files(changed) }

func (j JSON) files(paths []string) error {
	return j.write(struct {
		FormatVersion int      `json:"format_version"`
		Files         []string `json:"files"`
	}{formatVersion, collect.OrEmpty(paths)})
}

// Version says which build this is.
type Version struct {
	Version  string `json:"version"`
	Commit   string `json:"commit"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// Version shows the build on one line.
func (t Text) Version(v Version) error {
	return t.say("napctl %s (%s%s, %s)", v.Version, phrase.If(v.Commit != "", "commit "+v.Commit+", "), v.Go, v.Platform)
}

// Version writes the build's particulars.
func (j JSON) Version(v Version) error {
	return j.write(struct {
		FormatVersion int `json:"format_version"`
		Version
	}{formatVersion, v})
}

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
	notes := collect.Map(r.Notes, func(note importer.Note) noteJSON { return noteJSON{note.File, note.Line, note.Text} })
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
