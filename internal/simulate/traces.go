package simulate

import (
	"cmp"
	"errors"
	"path/filepath"
	"sync"

	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/simulate/workload"
)

// Traces reads or generates each workload once, for any number of runs. It is safe for concurrent use.
type Traces struct {
	// Dir is where relative paths start.
	Dir string
	// loaded maps each workload's source to the function that returns the workload.
	loaded sync.Map
}

var errNoWorkload = errors.New("its workload has no file, and nothing to generate. Name a file")

func (t *Traces) path(name string) string {
	if filepath.IsAbs(name) {
		return name
	}
	return filepath.Join(t.Dir, name)
}

func (t *Traces) jobs(source scenario.Jobs) (*workload.Jobs, error) {
	if source.File != "" {
		source.JobRecipe = workload.JobRecipe{}
	}
	return once(t, source, func() (*workload.Jobs, error) {
		switch {
		case source.File != "":
			return workload.ReadJobs(t.path(source.File), source.Format, source.Zone)
		case source.Count == 0:
			return nil, errNoWorkload
		default:
			return workload.GenerateJobs(source.JobRecipe), nil
		}
	})
}

func (t *Traces) requests(file string) (*workload.Requests, error) {
	return once(t, file, func() (*workload.Requests, error) { return workload.ReadRequests(t.path(file)) })
}

func (t *Traces) utilisation(source scenario.Utilisation) (*workload.Utilisation, error) {
	if source.File != "" {
		source.UtilisationRecipe = workload.UtilisationRecipe{Interval: source.Interval}
	}
	return once(t, source, func() (*workload.Utilisation, error) {
		if source.File == "" {
			return workload.GenerateUtilisation(source.UtilisationRecipe), nil
		}
		return workload.ReadUtilisation(t.path(source.File), source.Interval)
	})
}

func (t *Traces) readings(source scenario.Feed) (*workload.Readings, error) {
	return once(t, source, func() (*workload.Readings, error) {
		return workload.ReadReadings(t.path(source.File), cmp.Or(source.Column, source.Name), source.Column != "", source.Zone)
	})
}

// once calls load the first time that it is given a source, and returns the same result from then on.
func once[K comparable, V any](t *Traces, source K, load func() (V, error)) (V, error) {
	get, _ := t.loaded.LoadOrStore(source, sync.OnceValues(load))
	return get.(func() (V, error))()
}
