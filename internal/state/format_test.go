package state

import (
	"database/sql"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"
)

var writeSample = flag.Bool("write-sample", false, "store the sample of the current format, which must be a new one")

func sampleDir(format int) string { return filepath.Join("testdata", fmt.Sprint("format", format)) }

// copyOfSample returns a directory with the stored state of a format.
func copyOfSample(t *testing.T, format int) string {
	t.Helper()
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(sampleDir(format))))
	return dir
}

func TestEveryStoredFormatOpensWhole(t *testing.T) {
	if dir := sampleDir(currentFormat); *writeSample {
		must(t, os.Mkdir(dir, 0o755))
		s := open(t, dir)
		populate(t, s, sample())
		must(t, os.WriteFile(filepath.Join(dir, "export.json"), exportText(t, s, ExportOptions{}), 0o600))
	}
	for format := 1; format <= currentFormat; format++ {
		dir := copyOfSample(t, format)
		same(t, exportOf(t, open(t, dir), ExportOptions{}), sampleOf(format))
		same(t, readWhole(t, filepath.Join(dir, "export.json")), sampleOf(format))
	}
}

// A field that the sample lacks is one that no stored file tests.
func TestTheSampleHasEveryField(t *testing.T) {
	var visit func(path string, v reflect.Value)
	visit = func(path string, v reflect.Value) {
		switch {
		case v.IsZero():
			t.Errorf("the sample has no %s", path)
		case v.Type() == reflect.TypeFor[time.Time]():
		case v.Kind() == reflect.Pointer:
			visit(path, v.Elem())
		case v.Kind() == reflect.Slice:
			visit(path, v.Index(0))
		case v.Kind() == reflect.Map:
			visit(path, v.MapIndex(v.MapKeys()[0]))
		case v.Kind() == reflect.Struct:
			for i := range v.NumField() {
				visit(path+"."+v.Type().Field(i).Name, v.Field(i))
			}
		}
	}
	visit("Export", reflect.ValueOf(sample()))
}

func TestANewerFormatIsRefusedEvenByAStoreThatIsOpen(t *testing.T) {
	dir := copyOfSample(t, currentFormat)
	early := open(t, dir)
	db, err := sql.Open("sqlite", filepath.Join(dir, databaseName))
	must(t, err)
	defer db.Close()
	_, err = db.Exec(fmt.Sprint("PRAGMA user_version = ", currentFormat+1))
	must(t, err)

	_, err = Open(t.Context(), dir)
	wantError(t, err, useNewer)
	wantError(t, early.Commit(t.Context(), adopt("n")), useNewer)
}

// What would be dangerous is a snapshot that opens and has lost a hold.
func TestADamagedStateIsRefusedOrReadsTheSame(t *testing.T) {
	dir := copyOfSample(t, currentFormat)
	path := filepath.Join(dir, databaseName)
	sound, err := os.ReadFile(path)
	must(t, err)
	var used []int
	for i, b := range sound {
		if b != 0 {
			used = append(used, i)
		}
	}
	rng, refused := rand.New(rand.NewPCG(4, 4)), 0
	for round := range 300 {
		damaged := slices.Clone(sound)
		if at := used[rng.IntN(len(used))]; round%10 == 0 {
			damaged = damaged[:at]
		} else {
			damaged[at] ^= 1 << rng.IntN(8)
		}
		must(t, os.WriteFile(path, damaged, 0o600))
		var snapshot Snapshot
		s, err := Open(t.Context(), dir)
		if err == nil {
			snapshot, err = s.Snapshot(t.Context())
			s.Close()
		}
		if err != nil {
			refused++
			continue
		}
		same(t, snapshot, sample().Snapshot)
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}
