// Package learn fits an M5 model tree or a linear regression to a table, and
// measures its error on rows that it has not seen.
package learn

import (
	"context"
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

// These bound the time. Work is rows × inputs × folds × repeats.
const (
	maxLines   = 250_000
	maxRepeats = 100
	maxWork    = 50_000_000
)

// Options says what to learn. Its errors name the flags of `napctl learn`.
type Options struct {
	// Table, if set, is the text to learn from. File then only names it.
	File, Table, Target string
	// Inputs is nil for every other column of numbers.
	Inputs               []string
	Kind                 model.Kind
	Folds, Repeats, Seed int
	// TestFile, if any, has rows to try the model on. Out, if any, is where to save it.
	TestFile, Out string
}

// Result is a model, and what it was learned from.
type Result struct {
	Model  *model.Model
	Source Source
	// Test is nil without a TestFile.
	Test *Test
}

// Source says what was read from a file, and what was not.
type Source struct {
	File string
	// Rows counts those that were used, and Skipped those with a missing value.
	Rows, Skipped    int
	FirstSkippedLine int
	LeftOut          []LeftOut
}

// LeftOut is a column that was not used as an input, although the user did not exclude it.
type LeftOut struct{ Column, Reason string }

// Test is a model's error on all the complete rows of another file.
type Test struct {
	Source
	model.Comparison
	// OutsideRange counts the rows with an input outside the range seen, and OutOfReach those of them that predict() would refuse.
	OutsideRange, OutOfReach int
}

// Run learns a model, and saves it if asked to.
func Run(ctx context.Context, o Options) (*Result, error) {
	if err := errors.Join(o.check(), o.checkOut()); err != nil {
		return nil, err
	}
	d, err := readData(o.File, o.Table, o.Target, o.Inputs)
	if err != nil {
		return nil, err
	}
	if err := d.checkEnough(o); err != nil {
		return nil, fmt.Errorf("%s: %w", o.File, err)
	}
	var other *data
	if o.TestFile != "" {
		if other, err = readData(o.TestFile, "", d.target, d.inputs); err != nil {
			return nil, err
		}
	}
	r := &Result{Source: d.Source}
	if r.Model, err = d.fit(o.Kind, d.rows); err != nil {
		return nil, err
	}
	if r.Model.CrossValidation, err = d.crossValidate(ctx, o); err != nil {
		return nil, err
	}
	if other != nil {
		r.Test = d.test(r.Model, other)
	}
	if o.Out != "" {
		err = save(r.Model, o.Out)
	}
	return r, err
}

func (o Options) check() error {
	switch {
	case model.Key(o.Target) == "":
		return errors.New("name the column to predict, as in `--target watts`")
	case o.Inputs != nil && len(o.Inputs) == 0:
		return errors.New("--inputs is empty; give it a value, or leave it out")
	case o.Kind != model.Tree && o.Kind != model.Linear:
		return fmt.Errorf("--model is tree or linear, not %q", o.Kind)
	case o.Folds < 2:
		return fmt.Errorf("--folds must be at least 2, not %d", o.Folds)
	case o.Repeats < 1 || o.Repeats > maxRepeats:
		return fmt.Errorf("--repeats is from 1 to %d, not %d", maxRepeats, o.Repeats)
	case o.TestFile != "" && textfile.Same(o.File, o.TestFile):
		return errors.New("--test names the file that is learned from, which would flatter the model; name another, or leave it out")
	}
	return nil
}

func (d *data) checkEnough(o Options) error {
	rows, inputs := len(d.rows), len(d.inputs)
	// Half of them, the least that a fold learns from, must outnumber an equation's parameters.
	if least := 2 * (inputs + 2); rows < least {
		return fmt.Errorf("too little data: these inputs need at least %d complete rows, and there are %d, besides %d with a missing value: "+
			"log for longer, or name fewer --inputs", least, rows, d.Skipped)
	}
	if rows < o.Folds {
		return fmt.Errorf("%d complete rows cannot make %d folds: log for longer, or give --folds %[1]d", rows, o.Folds)
	}
	if work := float64(rows*inputs) * float64(o.Folds) * float64(o.Repeats); work > maxWork {
		return fmt.Errorf("rows × inputs × folds × repeats is %d × %d × %d × %d, which is over the limit of %d million: lower one of them",
			rows, inputs, o.Folds, o.Repeats, maxWork/1_000_000)
	}
	if !varies(d.rows, targetOf) {
		return fmt.Errorf("%q is %g in every complete row, so there is nothing to learn: log while it changes", d.target, d.rows[0].target)
	}
	for i, name := range d.inputs {
		if !varies(d.rows, inputOf(i)) {
			return fmt.Errorf("%q is %g in every complete row, so its effect cannot be learned: give --inputs without it", name, d.rows[0].inputs[i])
		}
	}
	return nil
}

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
