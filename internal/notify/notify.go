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
	"github.com/napctl/napctl/internal/util/process"
	"github.com/napctl/napctl/internal/util/ulimit"
	"github.com/napctl/napctl/internal/util/web"
)

// Kind is one of the events that a notify block's `on` lists.
type Kind string

// The kinds.
const (
	Failure     Kind = "failure"
	Unmet       Kind = "unmet"
	Hazard      Kind = "hazard"
	LeaseEnding Kind = "lease_ending"
)

// Problem is the same one for as long as its Kind and Subject are.
type Problem struct {
	Kind    Kind   `json:"kind"`
	Subject string `json:"subject"`
	Detail  string `json:"detail,omitempty"`
	// Owner is that of a lease.
	Owner string `json:"owner,omitempty"`
}

func (p Problem) key() string { return string(p.Kind) + " " + p.Subject }

// Message is what a recipient gets. Its JSON form is a public format.
type Message struct {
	FormatVersion int       `json:"format_version"`
	Host          string    `json:"host"`
	Dir           string    `json:"dir"`
	Time          time.Time `json:"time"`
	Text          string    `json:"text"`
	New           []Problem `json:"new"`
	Resolved      []Problem `json:"resolved"`
	Ongoing       []Problem `json:"ongoing"`
}

// News is the state of a site, as far as a run found it out.
type News struct {
	Host, Dir string
	Time      time.Time
	Problems  []Problem
	// IsSettled reports whether the run looked for a problem, so that its absence means that it is over.
	IsSettled func(Problem) bool
}

// Tell sends what has changed since the recipient was told of some problems, if
// anything has. It returns the keys of those that the recipient now knows of.
func Tell(ctx context.Context, to config.Notifier, told []string, news News) ([]string, error) {
	message := Message{
		FormatVersion: 1, Host: news.Host, Dir: news.Dir, Time: news.Time,
		New: []Problem{}, Resolved: []Problem{}, Ongoing: []Problem{},
	}
	var knows []string
	isOver := map[string]bool{}
	for _, key := range told {
		isOver[key] = true
	}
	for _, problem := range news.Problems {
		if !slices.Contains(to.On, string(problem.Kind)) {
			continue
		}
		knows = append(knows, problem.key())
		if isOver[problem.key()] {
			message.Ongoing, isOver[problem.key()] = append(message.Ongoing, problem), false
		} else {
			message.New = append(message.New, problem)
		}
	}
	for _, key := range told {
		kind, subject, _ := strings.Cut(key, " ")
		switch problem := (Problem{Kind: Kind(kind), Subject: subject}); {
		case !isOver[key] || !slices.Contains(to.On, kind):
		case !news.IsSettled(problem):
			knows = append(knows, key)
		case problem.Kind != LeaseEnding:
			message.Resolved = append(message.Resolved, problem)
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
