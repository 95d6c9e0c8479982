// Package starter writes a first configuration, from templates in the binary.
package starter

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

//go:embed templates
var embedded embed.FS

// Write makes dir if need be, and returns the paths of the files that it puts there.
// It refuses a directory that has a configuration, since simulated nodes must not join a real site.
func Write(dir string) (paths []string, err error) {
	present, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range present {
		if filepath.Ext(entry.Name()) == ".hcl" {
			return nil, fmt.Errorf("there is a configuration already, in %s, so nothing was written. It needs no init: "+
				"run `napctl plan`, or name a new directory as in `napctl init demo`", filepath.Join(dir, entry.Name()))
		}
	}
	templates, _ := fs.Sub(embedded, "templates") // It fails only for a name that is not a valid path.
	names, err := fs.Glob(templates, "*")
	for _, name := range names {
		paths = append(paths, filepath.Join(dir, name))
	}
	return paths, errors.Join(err, os.CopyFS(dir, templates))
}
