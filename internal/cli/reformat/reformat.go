// Package reformat puts configuration files on disk into the canonical layout.
package reformat

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/napctl/napctl/internal/config"
)

// maxBytes is just above what config accepts, so that its own message is the one given.
const maxBytes = 64<<20 + 1

// Files returns those of the files, and of the directories' configuration files,
// whose layout is not canonical. With write it also rewrites them, but only if
// every one parses. No paths means the working directory.
func Files(paths []string, write bool) ([]string, error) {
	files, err := expand(paths)
	if err != nil {
		return nil, err
	}
	var (
		changed     []string
		contents    [][]byte
		diagnostics config.Diagnostics
	)
	for _, path := range files {
		source, err := read(path)
		if err != nil {
			return nil, err
		}
		var faults config.Diagnostics
		switch formatted, err := config.Format(path, source); {
		case errors.As(err, &faults):
			diagnostics = append(diagnostics, faults...)
		case err != nil:
			return nil, err
		case !bytes.Equal(formatted, source):
			changed, contents = append(changed, path), append(contents, formatted)
		}
	}
	if len(diagnostics) > 0 {
		return nil, diagnostics
	}
	for i := 0; write && i < len(changed); i++ {
		if err := replace(changed[i], contents[i]); err != nil {
			return nil, err
		}
	}
	return changed, nil
}

func expand(paths []string) ([]string, error) {
	if len(paths) == 0 {
		paths = []string{"."}
	}
	var files []string
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return nil, fmt.Errorf("cannot format %s: %w", path, errors.Unwrap(err))
		}
		found := []string{path}
		if info.IsDir() {
			if found, err = config.Files(path); err != nil {
				return nil, err
			}
			if len(found) == 0 {
				return nil, fmt.Errorf("there is no *.hcl file in %s", path)
			}
		}
		files = append(files, found...)
	}
	return files, nil
}

func read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, maxBytes))
}

// replace swaps the file in one step, and keeps its permissions and any link to it.
func replace(path string, content []byte) error {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return err
	}
	return renameio.WriteFile(target, content, 0o600, renameio.WithExistingPermissions())
}
