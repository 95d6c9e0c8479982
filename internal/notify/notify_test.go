package notify

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/napctl/napctl/fleet"
	"github.com/napctl/napctl/internal/config"
	"github.com/napctl/napctl/internal/problem"
)

func webhook(t *testing.T, handle http.HandlerFunc) config.Notifier {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return config.Notifier{
		Name: "chat", Kind: "webhook", On: []string{"failure", "unmet"}, Timeout: time.Minute,
		URL: fleet.NewSecret(server.URL + "/hunter2"), Headers: map[string]fleet.Secret{"Authorization": fleet.NewSecret("Bearer hunter2")},
	}
}

func TestARecipientHearsOfEachChangeOnce(t *testing.T) {
	texts := make(chan string, 1)
	to := webhook(t, func(_ http.ResponseWriter, r *http.Request) {
		var message message
		if err := json.NewDecoder(r.Body).Decode(&message); err != nil || r.Method != http.MethodPost ||
			r.Header.Get("Authorization") != "Bearer hunter2" || r.Header.Get("Content-Type") != "application/json" {
			t.Errorf("got %+v, %v", r, err)
		}
		texts <- strings.TrimPrefix(message.Text, "napctl on head (/site):\n")
	})
	n1, n2 := problem.Problem{Kind: problem.Step, Subject: "n1", Detail: "stuck"}, problem.Problem{Kind: problem.Step, Subject: "n2", Detail: "stuck"}
	unmet := problem.Problem{Kind: problem.Unmet, Subject: "work", Detail: "two\nlines @all"}
	var told []string
	for i, round := range []struct {
		problems []problem.Problem
		settled  bool
		want     string
	}{
		{[]problem.Problem{{Kind: problem.Hazard, Subject: "self"}}, true, ""},
		{[]problem.Problem{n1, n2, unmet}, true, "failure n[1-2]: stuck\nunmet work: two lines ＠all"},
		{[]problem.Problem{{Kind: problem.Step, Subject: "n1", Detail: "in other words"}, n2, unmet}, true, ""},
		{[]problem.Problem{n1, n2}, false, ""}, // A run that made no plan does not end an unmet demand.
		{[]problem.Problem{n2}, true, "resolved: failure n1\nresolved: unmet work"},
		{[]problem.Problem{n1, n2}, true, "failure n1: stuck"},
	} {
		var err error
		told, err = Tell(t.Context(), to, told, News{Host: "head", Dir: "/site", Problems: round.problems, Ran: round.settled})
		got := ""
		if len(texts) > 0 {
			got = <-texts
		}
		if err != nil || got != round.want {
			t.Errorf("round %d: got %q and %v, want %q", i, got, err, round.want)
		}
	}
}

func TestAFailedDeliveryChangesNothingAndShowsNoSecret(t *testing.T) {
	for _, status := range []int{http.StatusFound, http.StatusInternalServerError} {
		to := webhook(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", "/elsewhere")
			http.Error(w, r.URL.Path, status)
		})
		told, err := Tell(t.Context(), to, []string{"unmet work"}, News{Ran: true})
		if text := fmt.Sprint(err); !slices.Equal(told, []string{"unmet work"}) || !strings.Contains(text, fmt.Sprint(status)) || strings.Contains(text, "hunter2") {
			t.Errorf("got %q and %v", told, err)
		}
	}
}
