package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

var update = flag.Bool("update", false, "rewrite the expected output in testdata/script, and the pages that are made from the code")

// TestScript runs testdata/script. Beside the usual commands, a script has:
//
//	napctl ARGS...        run napctl, which must exit with 0
//	exits N ARGS...       run napctl, which must exit with N
//	machines              copy in testdata/machines
//	touch FILE...         make empty files
//	untimed stdout|stderr print that output again, with the times masked
func TestScript(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir:           "testdata/script",
		UpdateScripts: *update,
		Setup: func(env *testscript.Env) error {
			env.Vars = append(append(env.Vars, environment()...), "NAPCTL="+binary)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"napctl": plain(func(ts *testscript.TestScript, args []string) { runInScript(ts, 0, args) }),
			"exits": plain(func(ts *testscript.TestScript, args []string) {
				code, err := strconv.Atoi(args[0])
				ts.Check(err)
				runInScript(ts, code, args[1:])
			}),
			"machines": plain(func(ts *testscript.TestScript, _ []string) {
				ts.Check(os.CopyFS(ts.MkAbs("."), os.DirFS("testdata/machines")))
			}),
			"touch": plain(func(ts *testscript.TestScript, names []string) {
				for _, name := range names {
					ts.Check(os.WriteFile(ts.MkAbs(name), nil, 0o600))
				}
			}),
			"untimed": plain(func(ts *testscript.TestScript, args []string) {
				fmt.Fprint(ts.Stdout(), times.ReplaceAllString(ts.ReadFile(args[0]), "${1}${2}${3}TIME"))
			}),
		},
	})
}

var times = regexp.MustCompile(`("(?:load_|observe_|solve_)?seconds": )[0-9.e-]+|( in |: o(?:n|ff) after )[0-9.]+m?s|( until )\w+ \d+ [\d:]+`)

// plain makes a command that cannot be negated.
func plain(command func(*testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated {
			ts.Fatalf("this command cannot be negated")
		}
		command(ts, args)
	}
}

func runInScript(ts *testscript.TestScript, want int, args []string) {
	code, err := 0, ts.Exec(binary, args...)
	if exit, exited := errors.AsType[*exec.ExitError](err); exited {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if code != want {
		ts.Fatalf("napctl exited with %d, want %d", code, want)
	}
}
