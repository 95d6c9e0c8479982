// Package notify tells the recipient of a notify block what has gone wrong, and what has come right.
package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/problem"
	"github.com/napctl/napctl/internal/util/collect"
	"github.com/napctl/napctl/internal/util/process"
	"github.com/napctl/napctl/internal/util/ulimit"
	"github.com/napctl/napctl/internal/util/web"
)

// failure is the event for every kind of problem that has no event of its own.
const failure = "failure"

// item is a problem as a recipient sees it. Its JSON form is a public format.
type item struct {
	// Kind is one of the events that a notify block's `on` lists, or an alert.
	Kind    problem.Kind `json:"kind"`
	Subject string       `json:"subject"`
	Detail  string       `json:"detail,omitempty"`
	Owner   string       `json:"owner,omitempty"`
}

// notANode begins the subject of a failure that is not a step's, as in "failure of the run". No node's name has a space.
const notANode = "of "

func itemOf(p problem.Problem) item {
	switch p.Kind {
	case problem.Unmet, problem.Hazard, problem.LeaseEnding, problem.Alert:
	case problem.Step:
		p.Kind = failure
	default:
		p.Kind, p.Subject = failure, notANode+p.Subject
	}
	return item(p)
}

// isFor reports whether a recipient asks for the item. Those who ask for failures get the alerts too.
func (i item) isFor(to config.Notifier) bool {
	return slices.Contains(to.On, string(i.Kind)) || i.Kind == problem.Alert && slices.Contains(to.On, failure)
}

// AllKnow reports whether each recipient that asks for a problem has been told of it. told is keyed by the recipient.
func AllKnow(recipients []config.Notifier, told map[string][]string, p problem.Problem) bool {
	item := itemOf(p)
	return !slices.ContainsFunc(recipients, func(to config.Notifier) bool { return item.isFor(to) && !slices.Contains(told[to.Name], item.key()) })
}

// key is how the state remembers that a recipient knows of an item.
func (i item) key() string { return string(i.Kind) + " " + i.Subject }

// message is what a recipient gets. Its JSON form is a public format.
type message struct {
	FormatVersion int       `json:"format_version"`
	Host          string    `json:"host"`
	Dir           string    `json:"dir"`
	Time          time.Time `json:"time"`
	Text          string    `json:"text"`
	New           []item    `json:"new"`
	Resolved      []item    `json:"resolved"`
	Ongoing       []item    `json:"ongoing"`
}

// News is the state of a site, as far as a run found it out.
type News struct {
	Host, Dir string
	Time      time.Time
	Problems  []problem.Problem
	// Observed says that the run read the site, Ran that it carried a plan out, and WasWhole that nothing paused or narrowed it.
	Observed, Ran, WasWhole bool
}

// lookedFor reports whether the run would have found an item, so that its absence means that it is over.
func (n News) lookedFor(item item) bool {
	switch {
	case item.Kind == problem.Unmet || item.Kind == problem.Hazard:
		return n.Ran
	case item.Subject == notANode+problem.TheRun:
		return n.WasWhole
	case item.Kind == problem.Alert, strings.HasPrefix(item.Subject, notANode):
		return n.Observed
	default:
		return true
	}
}

// Tell sends what has changed since the recipient was told of some problems, if
// anything has. It returns the keys of those that the recipient now knows of.
func Tell(ctx context.Context, to config.Notifier, told []string, news News) ([]string, error) {
	message := message{
		FormatVersion: 1, Host: news.Host, Dir: news.Dir, Time: news.Time,
		New: []item{}, Resolved: []item{}, Ongoing: []item{},
	}
	var knows []string
	isOver := collect.Set(told)
	for _, p := range news.Problems {
		item := itemOf(p)
		if !item.isFor(to) {
			continue
		}
		knows = append(knows, item.key())
		if isOver[item.key()] {
			message.Ongoing, isOver[item.key()] = append(message.Ongoing, item), false
		} else {
			message.New = append(message.New, item)
		}
	}
	for _, key := range told {
		kind, subject, _ := strings.Cut(key, " ")
		switch item := (item{Kind: problem.Kind(kind), Subject: subject}); {
		case !isOver[key] || !item.isFor(to):
		case !news.lookedFor(item):
			knows = append(knows, key)
		case item.Kind != problem.LeaseEnding:
			message.Resolved = append(message.Resolved, item)
		}
	}
	if len(message.New)+len(message.Resolved) == 0 {
		return knows, nil
	}
	message.Text = summary(message)
	if err := deliver(ctx, to, message); err != nil {
		return told, fmt.Errorf("notify %q failed, and is tried again by the next run: %w", to.Name, err)
	}
	return knows, nil
}

func deliver(ctx context.Context, to config.Notifier, message message) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	ctx, cancel := ulimit.WithTimeoutCause(ctx, to.Timeout, fmt.Errorf("no answer within %v", to.Timeout))
	defer cancel()
	if to.Kind == "exec" {
		return process.Run(ctx, process.Command{Args: to.Command, Dir: message.Dir, Env: to.Env, Stdin: fleet.NewSecret(string(body) + "\n")})
	}
	status, err := web.Send(ctx, web.Request{URL: to.URL, Headers: to.Headers, JSON: body, CAFile: to.CAFile, Dir: message.Dir, ByProxy: true})
	if err == nil && status/100 != 2 {
		return fmt.Errorf("the HTTP status is %d, not 2xx", status)
	}
	return err
}

const maxLines = 20

// summary puts a message into a few lines, for a chat or a mail.
func summary(m message) string {
	lines := append(describe(m.New, ""), describe(m.Resolved, "resolved: ")...)
	if len(lines) > maxLines {
		lines = append(lines[:maxLines], fmt.Sprintf("and %d more", len(lines)-maxLines))
	}
	lines = append([]string{fmt.Sprintf("napctl on %s (%s):", m.Host, m.Dir)}, lines...)
	for i, line := range lines {
		lines[i] = strings.Map(inert, line)
	}
	return strings.Join(lines, "\n")
}

// describe gives one line to the nodes that failed alike.
func describe(problems []item, prefix string) (lines []string) {
	failed := map[string][]string{}
	for _, p := range problems {
		if p.Kind == failure {
			failed[p.Detail] = append(failed[p.Detail], p.Subject)
		}
	}
	for _, p := range problems {
		subject := p.Subject
		if p.Kind == failure {
			if failed[p.Detail] == nil {
				continue
			}
			subject, failed[p.Detail] = fleet.FoldHosts(failed[p.Detail]), nil
		}
		line := fmt.Sprintf("%s%s %s", prefix, strings.ReplaceAll(string(p.Kind), "_", " "), subject)
		if p.Detail != "" {
			line += ": " + p.Detail
		}
		lines = append(lines, line)
	}
	return lines
}

// inert keeps a lease's reason from forging a line, or from being read by a chat as a link or a mention such as <!channel>.
func inert(r rune) rune {
	switch {
	case r == '<':
		return '‹'
	case r == '>':
		return '›'
	case r == '@':
		return '＠'
	case unicode.IsGraphic(r):
		return r
	default:
		return ' '
	}
}
