package views

import (
	"strings"

	"github.com/napctl/napctl/internal/util/collect"
)

// Initialised says what was written, and what to do next.
func (t Text) Initialised(dir string, paths []string) error {
	p := t.page()
	p.line("Wrote %s. The devices are simulated, so nothing real is switched.", printable(strings.Join(paths, " and ")))
	if dir == "." {
		p.line("\nNext:")
	} else {
		p.line("\nNext, in %s:", printable(dir))
	}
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
	p, commit := t.page(), ""
	if v.Commit != "" {
		commit = "commit " + v.Commit + ", "
	}
	p.line("napctl %s (%s%s, %s)", v.Version, commit, v.Go, v.Platform)
	return t.show(p)
}

// Version writes the build's particulars.
func (j JSON) Version(v Version) error {
	return j.write(struct {
		FormatVersion int `json:"format_version"`
		Version
	}{formatVersion, v})
}
