// Package notify tells the recipient of a notify block what has gone wrong, and what has come right.
package notify

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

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

// Item is a problem as a recipient sees it. Its JSON form is a public format.
type Item struct {
	// Kind is one of the events that a notify block's `on` lists.
	Kind    problem.Kind `json:"kind"`
	Subject string       `json:"subject"`
	Detail  string       `json:"detail,omitempty"`
	Owner   string       `json:"owner,omitempty"`
}

// notANode begins the subject of a failure that is not a step's, as in "failure of the run". No node's name has a space.
const notANode = "of "

func itemOf(p problem.Problem) Item {
	switch p.Kind {
	case problem.Unmet, problem.Hazard, problem.LeaseEnding:
	case problem.Step:
		p.Kind = failure
	default:
		p.Kind, p.Subject = failure, notANode+p.Subject
	}
	return Item(p)
}

// key is how the state remembers that a recipient knows of an item.
func (i Item) key() string { return string(i.Kind) + " " + i.Subject }

// Message is what a recipient gets. Its JSON form is a public format.
type Message struct {
	FormatVersion int       `json:"format_version"`
	Host          string    `json:"host"`
	Dir           string    `json:"dir"`
	Time          time.Time `json:"time"`
	Text          string    `json:"text"`
	New           []Item    `json:"new"`
	Resolved      []Item    `json:"resolved"`
	Ongoing       []Item    `json:"ongoing"`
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
func (n News) lookedFor(item Item) bool {
	switch {
	case item.Kind == problem.Unmet || item.Kind == problem.Hazard:
		return n.Ran
	case item.Subject == notANode+problem.TheRun:
		return n.WasWhole
	case strings.HasPrefix(item.Subject, notANode):
		return n.Observed
	default:
		return true
	}
}

// Tell sends what has changed since the recipient was told of some problems, if
// anything has. It returns the keys of those that the recipient now knows of.
func Tell(ctx context.Context, to config.Notifier, told []string, news News) ([]string, error) {
	message := Message{
		FormatVersion: 1, Host: news.Host, Dir: news.Dir, Time: news.Time,
		New: []Item{}, Resolved: []Item{}, Ongoing: []Item{},
	}
	var knows []string
	isOver := collect.Set(told)
	for _, p := range news.Problems {
		item := itemOf(p)
		if !slices.Contains(to.On, string(item.Kind)) {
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
		switch item := (Item{Kind: problem.Kind(kind), Subject: subject}); {
		case !isOver[key] || !slices.Contains(to.On, kind):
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

func deliver(ctx context.Context, to config.Notifier, message Message) error {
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
