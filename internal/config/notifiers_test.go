package config_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestNotifiers(t *testing.T) {
	site := mustLoad(t, source(t, head+`notify "webhook" "chat" {
  url     = sensitive("https://chat.example/canary")
  headers = { Authorization = "Bearer canary" }
  ca_file = "ca.pem"
  on      = ["unmet", "failure", "unmet"]
  timeout = "3s"
}
notify "exec" {
  command = ["mail", "root"]
  env     = { TOKEN = "canary" }
}`))
	const want = "[{chat webhook [failure unmet] 3s [] map[] (sensitive) map[Authorization:(sensitive)] ca.pem} " +
		"{exec exec [failure unmet hazard lease_ending] 10s [mail root] map[TOKEN:(sensitive)] (sensitive) map[] }]"
	if got := fmt.Sprint(site.Notifiers); got != want {
		t.Fatalf("got %s", got)
	}
	hook, command := site.Notifiers[0], site.Notifiers[1]
	if got := fmt.Sprintln(hook.URL.Reveal(), hook.Headers["Authorization"].Reveal(), command.Env["TOKEN"].Reveal()); got != "https://chat.example/canary Bearer canary canary\n" {
		t.Errorf("the secrets are %s", got)
	}
}

func TestFaultyNotifiers(t *testing.T) {
	const hook = `notify "webhook" {|url = "https://h/canary"|`
	for text, want := range map[string]string{
		`notify {}`:          "1:1: Wrong number of labels",
		`notify "webhok" {}`: `1:1: Unknown kind: The notify block has no kind "webhok". Did you mean "webhook"?`,
		`notify "exec" {}`:   "1:1: Missing command",

		`notify "exec" { command = "mail root" }`:                   "1:17: Invalid command",
		`notify "exec" { command = ["curl", sensitive("canary")] }`: "1:17: Sensitive value in command",
		`notify "webhook" { url = null }`:                           "1:20: Missing url",
		`notify "webhook" { url = "h/canary" }`:                     "1:20: Invalid url: url must be an http or https URL",
		`notify "webhook" { url = "https://h/canary\n" }`:           "1:20: Invalid url: url must not start or end with a space or a line break",

		hook + `}|` + hook + `}`:                            "4:1: Duplicate notify",
		hook + `command = ["a"]|}`:                          "3:1: Unknown attribute",
		hook + `on = []|}`:                                  "3:1: Invalid on: on must list one or more",
		hook + `on = "failures"|}`:                          `3:1: Invalid on: There is no event "failures". Did you mean "failure"?`,
		hook + `timeout = "0s"|}`:                           "3:1: Invalid timeout",
		hook + `headers = { "A: canary" = "" }|}`:           "3:1: Invalid headers: headers must have names",
		hook + `headers = { A = "canary\n" }|}`:             "3:1: Invalid headers: headers must have no line break",
		hook + `headers = { A = "canary", a = "canary" }|}`: "3:1: Invalid headers: headers must not have two names",
	} {
		t.Run(text, func(t *testing.T) {
			in := source(t, strings.ReplaceAll(text, "|", "\n"))
			expectErrors(t, in, want)
			expectNoCanary(t, in)
		})
	}
}
