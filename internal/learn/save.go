package learn

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/napctl/napctl/internal/learn/model"
	"github.com/napctl/napctl/internal/util/table"
	"github.com/napctl/napctl/internal/util/textfile"
)

// checkOut refuses an output path that holds anything but a model.
func (o Options) checkOut() error {
	switch {
	case o.Out == "":
		return nil
	case textfile.Same(o.Out, o.File) || textfile.Same(o.Out, o.TestFile):
		return errors.New("--out would replace the data; name another file")
	case filepath.Ext(o.Out) == ".hcl":
		return errors.New("--out must not name a *.hcl file, which would be read as configuration")
	}
	info, err := os.Stat(o.Out)
	if errors.Is(err, fs.ErrNotExist) {
		_, err = os.Stat(filepath.Dir(o.Out))
	}
	if err != nil {
		return fmt.Errorf("--out cannot be written: %w", err)
	} else if info == nil {
		return nil
	}
	if info.Mode().IsRegular() { // Reading a pipe could wait for ever.
		text, err := textfile.Read(o.Out, table.MaxBytes)
		if err != nil {
			return fmt.Errorf("--out may only replace a model: %w", err)
		} else if model.IsFile(text) {
			return nil
		}
	}
	return fmt.Errorf("--out would replace %s, which is not a model file; name another, or remove it", o.Out)
}

func save(m *model.Model, path string) error {
	text, err := m.Encode()
	if err == nil {
		err = renameio.WriteFile(path, text, 0o644)
	}
	if err != nil {
		return fmt.Errorf("the model cannot be saved in %s: %w", path, err)
	}
	return nil
}
