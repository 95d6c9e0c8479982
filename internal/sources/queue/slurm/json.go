package slurm

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/napctl/napctl/internal/sources/queue/scheduler"
)

// number is bare or null up to Slurm 22.05, and an object from 23.02. It is zero if it is unset or infinite.
type number int64

func (n *number) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	var wrapped struct {
		Set    bool    `json:"set"`
		Number float64 `json:"number"`
	}
	var err error
	if decoder.PeekKind() == '{' {
		err = json.UnmarshalDecode(decoder, &wrapped)
	} else {
		wrapped.Set, err = true, json.UnmarshalDecode(decoder, &wrapped.Number)
	}
	// Slurm's marks for "unset" and "infinite" lie just below 2^32.
	const sensible = 1<<32 - 3
	if wrapped.Set && wrapped.Number > 0 && wrapped.Number < sensible {
		*n = number(wrapped.Number)
	}
	return err
}

// list is words with commas between them. Newer versions of Slurm give an array.
type list string

func (l *list) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '[' {
		return json.UnmarshalDecode(decoder, (*string)(l))
	}
	var words []string
	err := json.UnmarshalDecode(decoder, &words)
	*l = list(strings.Join(words, ","))
	return err
}

func (l list) words() []string { return scheduler.Split(string(l), ",") }

func (l list) has(words ...string) bool {
	for word := range strings.SplitSeq(string(l), ",") {
		if slices.Contains(words, word) {
			return true
		}
	}
	return false
}

// records hands the items of an array to a function one by one, so that a long queue is never in memory whole.
type records[T any] struct {
	each     func(*T) error
	isListed bool
}

func (r *records[T]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '[' {
		return decoder.SkipValue()
	}
	r.isListed = true
	_, err := decoder.ReadToken()
	for err == nil && decoder.PeekKind() != ']' {
		var record T
		if err = json.UnmarshalDecode(decoder, &record); err == nil {
			err = r.each(&record)
		}
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

type reply struct {
	Errors []struct {
		Description string `json:"description"`
		Error       string `json:"error"`
		Source      string `json:"source"`
	} `json:"errors"`
	Nodes records[nodeRecord] `json:"nodes"`
	Jobs  records[jobRecord]  `json:"jobs"`
}

func decodeReply(output io.Reader, eachNode func(*nodeRecord) error, eachJob func(*jobRecord) error) (r reply, err error) {
	r.Nodes.each, r.Jobs.each = eachNode, eachJob
	// A job's name may be any bytes.
	if err := json.UnmarshalRead(output, &r, jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true)); err != nil {
		return r, fmt.Errorf("its output is not Slurm's JSON: %w", err)
	}
	for _, e := range r.Errors {
		// With no slurmdbd, Slurm 23.02 fails to look up the names of QOSs, and lists everything else.
		if !strings.HasPrefix(e.Source, "slurmdb_") {
			return r, fmt.Errorf("it reports an error: %s", cmp.Or(e.Description, e.Error))
		}
	}
	return r, nil
}

var errNoNodes = errors.New("its output has no list of nodes")

func decodeNodes(output io.Reader) (nodes []nodeRecord, err error) {
	_, err = decodeReply(output, func(n *nodeRecord) error {
		nodes = append(nodes, *n)
		return nil
	}, func(*jobRecord) error { return nil })
	if err == nil && len(nodes) == 0 {
		err = errNoNodes
	}
	return nodes, err
}

func decodeJobs(output io.Reader, each func(*jobRecord) error) error {
	r, err := decodeReply(output, func(*nodeRecord) error { return nil }, each)
	if err == nil && !r.Jobs.isListed {
		err = errors.New("its output has no list of jobs")
	}
	return err
}
