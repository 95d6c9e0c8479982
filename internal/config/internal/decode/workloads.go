package decode

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/simulate/workload"
)

const maxCopies = 10_000

var (
	jobsSchema = schema{attributes: []string{
		"file", "format", "timezone", "longest_wait", "count", "mean_gap", "mean_runtime", "max_nodes", "rhythm", "burstiness",
	}}
	applicationSchema = schema{
		attributes: []string{"class", "starts", "lasts", "copies", "every", "min_nodes", "max_nodes", "requests_per_node", "response", "late_share", "epoch"},
		blocks:     []string{"requests"},
	}
	requestsSchema    = schema{attributes: []string{"file", "scale", "length", "mean_rate", "swing", "cycle"}}
	utilisationSchema = schema{attributes: []string{"file", "match", "interval", "length", "mean", "swing", "burstiness"}}
	rateType          = numberType(0.001, 1e9, "a number from 0.001 to 1000000000")
	burstinessType    = numberType(0, 0.99, "a share from 0 to 0.99")
)

func (s *stager) nextSeed() uint64 {
	s.workloads++
	return s.Seed<<24 + s.workloads
}

// A file that is "" counts as none, so that a variable can choose between a file and the generator.
func (s *stager) decodeJobs(block *syntax.Block, nodes int) scenario.Jobs {
	s.noLabel(block)
	l, c := s.loader, s.contents(block.Body, jobsSchema, "A jobs block")
	jobs := scenario.Jobs{Zone: constantOr(l, c.attribute("timezone"), zoneType, time.UTC), JobRecipe: workload.JobRecipe{
		Seed:        s.nextSeed(),
		MeanGap:     constantOr(l, c.attribute("mean_gap"), deadlineType, 10*time.Minute),
		MeanRuntime: constantOr(l, c.attribute("mean_runtime"), deadlineType, 30*time.Minute),
		MaxNodes:    constantOr(l, c.attribute("max_nodes"), countType, max(nodes, 1)),
	}}
	jobs.File, _ = constant(l, c.attribute("file"), textType)
	jobs.Format, _ = constant(l, c.attribute("format"), choiceType(workload.JobFormats...))
	jobs.LongestWait, _ = constant(l, c.attribute("longest_wait"), deadlineType)
	jobs.Rhythm, _ = constant(l, c.attribute("rhythm"), shareType)
	jobs.Burstiness, _ = constant(l, c.attribute("burstiness"), burstinessType)
	jobs.Count, _ = constant(l, c.attribute("count"), countType)
	switch {
	case c.attribute("file") == nil && c.attribute("count") == nil && len(c.intended) == 0:
		s.report.Errorf(block.Pos, "Missing workload", "A jobs block requires a file to read, or a count of jobs to generate. Set one.")
	case jobs.Count > workload.MaxJobs || float64(jobs.Count)*jobs.MeanGap.Hours() > workload.MaxLength.Hours() || jobs.MeanRuntime > workload.MaxLength/100:
		s.report.Errorf(block.Pos, "Workload too large", "The generator makes up to %d jobs, over %.0f days. Lower count, mean_gap or mean_runtime.",
			workload.MaxJobs, workload.MaxLength.Hours()/24)
	}
	return jobs
}

// decodeApplications returns one for each copy.
func (s *stager) decodeApplications(block *syntax.Block, system *scenario.System) (copies []scenario.Application) {
	l, c := s.loader, s.contents(block.Body, applicationSchema, "An application")
	app := scenario.Application{
		MinNodes:  constantOr(l, c.attribute("min_nodes"), countType, 1),
		Response:  constantOr(l, c.attribute("response"), deadlineType, 2*time.Second),
		Epoch:     constantOr(l, c.attribute("epoch"), deadlineType, time.Minute),
		LateShare: constantOr(l, c.attribute("late_share"), shareType, 0.9),
	}
	app.MaxNodes = constantOr(l, c.attribute("max_nodes"), countType, app.MinNodes)
	app.RequestsPerNode, _ = requiredValue(l, block, c, "requests_per_node", rateType)
	app.Starts, _ = constant(l, c.attribute("starts"), durationType)
	app.Class, _ = constant(l, c.attribute("class"), textType)
	app.Lasts, _ = constant(l, c.attribute("lasts"), deadlineType)
	if system.Kind == scenario.Interactive {
		s.required(block, c, "lasts")
	}
	s.checkApplication(block, app, system)
	if len(c.blocks) == 1 {
		app.Requests = s.decodeRequests(c.blocks[0], app.Lasts)
	} else if !c.meant("requests") {
		s.report.Errorf(block.Pos, "Invalid application", "An application has one requests block. Correct this one.")
	}
	count := constantOr(l, c.attribute("copies"), countType, 1)
	every, _ := constant(l, c.attribute("every"), durationType)
	if count > maxCopies || app.Starts.Hours()+float64(count)*every.Hours()+app.Lasts.Hours() > workload.MaxRequestLength.Hours() {
		s.report.Errorf(block.Pos, "Workload too large", "An application has up to %d copies, which end within %.0f days. Lower starts, copies, every or lasts.",
			maxCopies, workload.MaxRequestLength.Hours()/24)
		return nil
	}
	name, ok := s.label(block, "NAME")
	for i := 0; ok && i < count; i++ {
		app.Name = name
		if c.attribute("copies") != nil {
			app.Name = fmt.Sprint(name, i+1)
		}
		_, taken := s.places[app.Name]
		ok = !taken && s.model.Object(app.Name) == nil && policy.IsObjectName(app.Name)
		if !ok {
			s.report.Errorf(block.Pos, "Invalid name", "An application's name must do for an object, and be that of no mo, system or other application. Rename %.60q.", app.Name)
		}
		s.places[app.Name], app.Requests.Seed = block.Pos, s.nextSeed()
		copies, app.Starts = append(copies, app), app.Starts+every
	}
	return copies
}

func (s *stager) checkApplication(block *syntax.Block, app scenario.Application, system *scenario.System) {
	if app.MinNodes > app.MaxNodes || app.MinNodes > len(system.Nodes) && len(system.Nodes) > 0 {
		s.report.Errorf(block.Pos, "Invalid min_nodes", "min_nodes must be no more than max_nodes, nor than the system has. Lower it.")
	}
	if app.Epoch%time.Second != 0 {
		s.report.Errorf(block.Pos, "Invalid epoch", "An epoch is a whole number of seconds. Round it.")
	}
	if app.Response < time.Second {
		s.report.Errorf(block.Pos, "Invalid response", "A simulated answer takes at least 1s, so a shorter response would always be missed. Raise it.")
	}
	if app.Class == "" {
		return
	}
	var classes map[string]*policy.Class
	if s.model != nil {
		classes = s.model.Classes
	}
	class := classes[app.Class]
	if class == nil {
		s.reportUnknown(block.Pos, "The configuration", "mo_class", app.Class, slices.Sorted(maps.Keys(classes)))
		return
	}
	_, hasMin := class.Properties["min_nodes"]
	if _, hasMax := class.Properties["max_nodes"]; !hasMin || !hasMax || class.Manager == nil {
		s.report.Errorf(block.Pos, "Invalid class", "An application's class needs an am_class, and the properties min_nodes and max_nodes. Add them to mo_class %s.", app.Class)
	}
}

func (s *stager) decodeRequests(block *syntax.Block, lasts time.Duration) scenario.Requests {
	s.noLabel(block)
	l, c := s.loader, s.contents(block.Body, requestsSchema, "A requests block")
	if lasts == 0 {
		lasts = 24 * time.Hour
	}
	requests := scenario.Requests{Scale: constantOr(l, c.attribute("scale"), rateType, 1), RequestRecipe: workload.RequestRecipe{
		Length: constantOr(l, c.attribute("length"), deadlineType, lasts),
		Cycle:  constantOr(l, c.attribute("cycle"), deadlineType, 24*time.Hour),
	}}
	requests.File, _ = constant(l, c.attribute("file"), textType)
	requests.MeanRate, _ = constant(l, c.attribute("mean_rate"), rateType)
	requests.Swing, _ = constant(l, c.attribute("swing"), shareType)
	switch {
	case c.attribute("file") == nil && c.attribute("mean_rate") == nil && len(c.intended) == 0:
		s.report.Errorf(block.Pos, "Missing workload", "A requests block requires a file to read, or a mean_rate to generate. Set one.")
	case requests.Length > workload.MaxRequestLength:
		s.report.Errorf(block.Pos, "Workload too large", "The generator makes up to %.0f days of requests. Lower length.", workload.MaxRequestLength.Hours()/24)
	}
	return requests
}

func (s *stager) decodeUtilisation(block *syntax.Block, vms int) *scenario.Utilisation {
	s.noLabel(block)
	l, c := s.loader, s.contents(block.Body, utilisationSchema, "A utilisation block")
	u := &scenario.Utilisation{UtilisationRecipe: workload.UtilisationRecipe{
		Seed: s.nextSeed(), VMs: vms,
		Length:   constantOr(l, c.attribute("length"), deadlineType, cmp.Or(s.Length, 24*time.Hour)),
		Interval: constantOr(l, c.attribute("interval"), deadlineType, scenario.DefaultInterval),
		Mean:     constantOr(l, c.attribute("mean"), shareType, 0.2),
	}}
	u.File, _ = constant(l, c.attribute("file"), textType)
	u.ByOrder = constantOr(l, c.attribute("match"), choiceType("name", "order"), "name") == "order"
	u.Swing, _ = constant(l, c.attribute("swing"), shareType)
	u.Burstiness, _ = constant(l, c.attribute("burstiness"), burstinessType)
	switch {
	case u.Interval < time.Second:
		s.report.Errorf(block.Pos, "Invalid interval", "Samples are at least 1s apart. Raise interval.")
	case u.File == "" && (u.Length > workload.MaxLength || u.Samples()*vms > workload.MaxSamples):
		s.report.Errorf(block.Pos, "Workload too large", "The generator makes up to %d samples, over %.0f days. Lower length, or raise interval.",
			workload.MaxSamples, workload.MaxLength.Hours()/24)
	}
	return u
}
