package simulate

import (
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

	mu           sync.Mutex
	jobsRead     map[scenario.Jobs]*workload.Jobs
	requestsRead map[string]*workload.Requests
	useRead      map[scenario.Utilisation]*workload.Utilisation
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
	return once(&t.mu, &t.jobsRead, source, func() (*workload.Jobs, error) {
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
	return once(&t.mu, &t.requestsRead, file, func() (*workload.Requests, error) { return workload.ReadRequests(t.path(file)) })
}

func (t *Traces) utilisation(source scenario.Utilisation) (*workload.Utilisation, error) {
	if source.File != "" {
		source.UtilisationRecipe = workload.UtilisationRecipe{Interval: source.Interval}
	}
	return once(&t.mu, &t.useRead, source, func() (*workload.Utilisation, error) {
		if source.File == "" {
			return workload.GenerateUtilisation(source.UtilisationRecipe), nil
		}
		return workload.ReadUtilisation(t.path(source.File), source.Interval)
	})
}

func once[K comparable, V any](mu *sync.Mutex, known *map[K]*V, key K, load func() (*V, error)) (value *V, err error) {
	mu.Lock()
	defer mu.Unlock()
	if *known == nil {
		*known = map[K]*V{}
	}
	if (*known)[key] == nil {
		(*known)[key], err = load()
	}
	return (*known)[key], err
}
