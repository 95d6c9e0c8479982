package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/napctl/napctl/internal/config/internal/decode"
	"github.com/napctl/napctl/internal/config/internal/syntax"
	"github.com/napctl/napctl/internal/managers/policy"
	"github.com/napctl/napctl/internal/simulate/scenario"
	"github.com/napctl/napctl/internal/simulate/workload"
)

const maxCopies = 10_000

var (
	jobsSchema = decode.Schema{Attributes: []string{
		"file", "format", "timezone", "longest_wait", "count", "mean_gap", "mean_runtime", "max_nodes", "mean_nodes", "load", "rhythm", "burstiness",
	}}
	applicationSchema = decode.Schema{
		Attributes: []string{"class", "starts", "lasts", "copies", "every", "nodes", "min_nodes", "max_nodes", "requests_per_node", "response", "late_share", "epoch"},
		Blocks:     []string{"requests"},
	}
	requestsSchema    = decode.Schema{Attributes: []string{"file", "scale", "length", "mean_rate", "swing", "cycle"}}
	utilisationSchema = decode.Schema{Attributes: []string{"file", "match", "interval", "length", "mean", "swing", "burstiness"}}
	rateType          = decode.Number(0.001, 1e9, "a number from 0.001 to 1000000000")
	meanNodesType     = decode.IntBetween(1, 1_000_000, "a whole number from 1 to 1000000")
	jobLoadType       = decode.Number(0.01, 1, "a share from 0.01 to 1")
	burstinessType    = decode.Number(0, 0.99, "a share from 0 to 0.99")
)

func (s *scenarioDecoder) nextSeed() uint64 {
	s.workloads++
	return s.Seed<<24 + s.workloads
}

// A file that is "" counts as none, so that a variable can choose between a file and the generator.
func (s *scenarioDecoder) decodeJobs(block *syntax.Block, nodes int) scenario.Jobs {
	s.NoLabel(block)
	body := s.Check(block, jobsSchema, "A jobs block")
	jobs := scenario.Jobs{Zone: decode.Zone.Or(body, "timezone", time.UTC), JobRecipe: workload.JobRecipe{
		Seed:        s.nextSeed(),
		MeanGap:     decode.PositiveDuration.Or(body, "mean_gap", 10*time.Minute),
		MeanRuntime: decode.PositiveDuration.Or(body, "mean_runtime", 30*time.Minute),
		MaxNodes:    decode.Count.Or(body, "max_nodes", max(nodes, 1)),
	}}
	jobs.File = decode.Text.Value(body, "file")
	jobs.Format = decode.Choice(workload.JobFormats...).Value(body, "format")
	jobs.LongestWait = decode.PositiveDuration.Value(body, "longest_wait")
	jobs.Rhythm = decode.Share.Value(body, "rhythm")
	jobs.Burstiness = burstinessType.Value(body, "burstiness")
	jobs.Count = decode.Count.Value(body, "count")
	jobs.MeanNodes, jobs.Load = meanNodesType.Value(body, "mean_nodes"), jobLoadType.Value(body, "load")
	switch {
	case jobs.MeanNodes > 0 && body.Attribute("max_nodes") != nil:
		s.Report.Errorf(body.PosOf("mean_nodes"), "Invalid mean_nodes", "mean_nodes takes the place of max_nodes. Remove one.")
	case body.Attribute("file") == nil && body.Attribute("count") == nil && !body.HasUnknownNames():
		s.Report.Errorf(block.Pos, "Missing workload", "A jobs block requires a file to read, or a count of jobs to generate. Set one.")
	case jobs.Count > workload.MaxJobs || float64(jobs.Count)*jobs.MeanGap.Hours() > workload.MaxLength.Hours() || jobs.MeanRuntime > workload.MaxLength/100:
		s.Report.Errorf(block.Pos, "Workload too large", "The generator makes up to %d jobs, over %.0f days. Lower count, mean_gap or mean_runtime.",
			workload.MaxJobs, workload.MaxLength.Hours()/24)
	}
	return jobs
}

// decodeApplications returns one application for each copy.
func (s *scenarioDecoder) decodeApplications(block *syntax.Block, system *scenario.System) (copies []scenario.Application) {
	body := s.Check(block, applicationSchema, "An application")
	app := scenario.Application{
		MinNodes:  decode.Count.Or(body, "min_nodes", 1),
		Response:  decode.PositiveDuration.Or(body, "response", 2*time.Second),
		Epoch:     decode.PositiveDuration.Or(body, "epoch", time.Minute),
		LateShare: decode.Share.Or(body, "late_share", 0.9),
	}
	app.Nodes = decode.Count.Or(body, "nodes", app.MinNodes)
	app.MaxNodes = decode.Count.Or(body, "max_nodes", app.Nodes)
	app.RequestsPerNode, _ = rateType.Required(body, "requests_per_node")
	app.Starts = decode.Duration.Value(body, "starts")
	app.Class = decode.Text.Value(body, "class")
	app.Lasts = decode.PositiveDuration.Value(body, "lasts")
	if system.Kind == scenario.Interactive {
		body.Require("lasts")
	}
	s.checkApplication(block, app, system)
	if len(body.Blocks) == 1 {
		app.Requests = s.decodeRequests(body.Blocks[0], app.Lasts)
	} else if !body.Misspells("requests") {
		s.Report.Errorf(block.Pos, "Invalid application", "An application has one requests block. Correct this one.")
	}
	count := decode.Count.Or(body, "copies", 1)
	every := decode.Duration.Value(body, "every")
	if count > maxCopies || app.Starts.Hours()+float64(count)*every.Hours()+app.Lasts.Hours() > workload.MaxRequestLength.Hours() {
		s.Report.Errorf(block.Pos, "Workload too large", "An application has up to %d copies, which end within %.0f days. Lower starts, copies, every or lasts.",
			maxCopies, workload.MaxRequestLength.Hours()/24)
		return nil
	}
	name, ok := s.Label(block, "NAME")
	for i := 0; ok && i < count; i++ {
		app.Name = name
		if body.Attribute("copies") != nil {
			app.Name = fmt.Sprint(name, i+1)
		}
		_, taken := s.places[app.Name]
		ok = !taken && s.model.Object(app.Name) == nil && policy.IsObjectName(app.Name)
		if !ok {
			s.Report.Errorf(block.Pos, "Invalid name", "An application's name must do for an object, and be that of no mo, system or other application. Rename %.60q.", app.Name)
		}
		s.places[app.Name], app.Requests.Seed = block.Pos, s.nextSeed()
		copies, app.Starts = append(copies, app), app.Starts+every
	}
	return copies
}

func (s *scenarioDecoder) checkApplication(block *syntax.Block, app scenario.Application, system *scenario.System) {
	if app.MinNodes > app.MaxNodes || app.MinNodes > len(system.Nodes) && len(system.Nodes) > 0 {
		s.Report.Errorf(block.Pos, "Invalid min_nodes", "min_nodes must be no more than max_nodes, nor than the system has. Lower it.")
	} else if app.Nodes < app.MinNodes || app.Nodes > app.MaxNodes || app.Nodes > len(system.Nodes) && len(system.Nodes) > 0 {
		s.Report.Errorf(block.Pos, "Invalid nodes", "nodes must be from min_nodes to max_nodes, and no more than the system has. Correct it.")
	}
	if app.Epoch%time.Second != 0 {
		s.Report.Errorf(block.Pos, "Invalid epoch", "An epoch is a whole number of seconds. Round it.")
	}
	if app.Response < time.Second {
		s.Report.Errorf(block.Pos, "Invalid response", "A simulated answer takes at least 1s, so a shorter response would always be missed. Raise it.")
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
		s.ReportUnknown(block.Pos, "The configuration", "mo_class", app.Class, slices.Sorted(maps.Keys(classes)))
		return
	}
	_, hasMin := class.Properties["min_nodes"]
	if _, hasMax := class.Properties["max_nodes"]; !hasMin || !hasMax || class.Manager == nil {
		s.Report.Errorf(block.Pos, "Invalid class", "An application's class needs an am_class, and the properties min_nodes and max_nodes. Add them to mo_class %s.", app.Class)
	}
}

func (s *scenarioDecoder) decodeRequests(block *syntax.Block, lasts time.Duration) scenario.Requests {
	s.NoLabel(block)
	body := s.Check(block, requestsSchema, "A requests block")
	requests := scenario.Requests{Scale: rateType.Or(body, "scale", 1), RequestRecipe: workload.RequestRecipe{
		Length: decode.PositiveDuration.Or(body, "length", cmp.Or(lasts, 24*time.Hour)),
		Cycle:  decode.PositiveDuration.Or(body, "cycle", 24*time.Hour),
	}}
	requests.File = decode.Text.Value(body, "file")
	requests.MeanRate = rateType.Value(body, "mean_rate")
	requests.Swing = decode.Share.Value(body, "swing")
	switch {
	case body.Attribute("file") == nil && body.Attribute("mean_rate") == nil && !body.HasUnknownNames():
		s.Report.Errorf(block.Pos, "Missing workload", "A requests block requires a file to read, or a mean_rate to generate. Set one.")
	case requests.Length > workload.MaxRequestLength:
		s.Report.Errorf(block.Pos, "Workload too large", "The generator makes up to %.0f days of requests. Lower length.", workload.MaxRequestLength.Hours()/24)
	}
	return requests
}

func (s *scenarioDecoder) decodeUtilisation(block *syntax.Block, vms int) *scenario.Utilisation {
	body := s.Check(block, utilisationSchema, "A utilisation block")
	u := &scenario.Utilisation{UtilisationRecipe: workload.UtilisationRecipe{
		Seed: s.nextSeed(), VMs: vms,
		Length:   decode.PositiveDuration.Or(body, "length", cmp.Or(s.Length, 24*time.Hour)),
		Interval: decode.PositiveDuration.Or(body, "interval", scenario.DefaultInterval),
		Mean:     decode.Share.Or(body, "mean", 0.2),
	}}
	u.File = decode.Text.Value(body, "file")
	u.ByOrder = decode.Choice("name", "order").Or(body, "match", "name") == "order"
	u.Swing = decode.Share.Value(body, "swing")
	u.Burstiness = burstinessType.Value(body, "burstiness")
	switch {
	case u.Interval < time.Second:
		s.Report.Errorf(block.Pos, "Invalid interval", "Samples are at least 1s apart. Raise interval.")
	case u.File == "" && (u.Length > workload.MaxLength || u.Samples()*vms > workload.MaxSamples):
		s.Report.Errorf(block.Pos, "Workload too large", "The generator makes up to %d samples, over %.0f days. Lower length, or raise interval.",
			workload.MaxSamples, workload.MaxLength.Hours()/24)
	}
	return u
}
