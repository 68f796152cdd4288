package command

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/secrets"
)

func load(t *testing.T, text string) (Set, error) {
	file := filepath.Join(t.TempDir(), "commands.json")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return Load(file)
}

func TestLoad(t *testing.T) {
	for entry, problem := range map[string]string{
		`{"command": "echo", "args": ["{text}"], "timeout": "5s"}`:                                  "",
		`{"command": "sh", "args": ["-c", "echo ${HOME} \"$1\"", "-", "{text}"]}`:                   "",
		`{"command": "sh", "args": ["-ec", "echo {text}"]}`:                                         "choose what sh runs",
		`{"command": "sh", "stdin": "{text}"}`:                                                      "choose what sh runs",
		`{"command": "sh", "args": ["-eo", "nounset", "-c", "{text}"]}`:                             "choose what sh runs",
		`{"command": "sh", "args": ["-s", "fixed"], "stdin": "{text}"}`:                             "choose what sh runs",
		`{"command": "sh", "args": ["-o", "nounset", "run.sh", "-c", "{text}"], "stdin": "{text}"}`: "",
		`{"command": "awk", "args": ["-F", ",", "{text}"]}`:                                         "choose what awk runs",
		`{"command": "perl", "args": ["-e", "1;", "-e", "{text}"]}`:                                 "choose what perl runs",
		`{"command": "env", "args": ["A=b", "{text}"]}`:                                             "choose what env runs",
		`{"command": "{program}"}`:                                                                  "may hold placeholders",
		`{"command": "echo", "env": {"LD_PRELOAD": "{file}"}}`:                                      "may hold placeholders",
		`{"command": "./missing"}`:                                                                  "install the program",
		`{"command": "echo", "arg": []}`:                                                            `"arg"`,
		`{"command": "echo", "args": ["--title", "{title?}", "--repo={repo}"]}`:                     "change their meaning",
		`{"command": "echo", "args": ["{note?}", "{repo}"]}`:                                        "change their meaning",
		`{"command": "echo", "args": ["--title={title?}", "{repo}", "{note?}"]}`:                    "",
		`null`: "give its program",
	} {
		set, err := load(t, "\uFEFF{\r\n\"commands\": {\"a.b\": "+entry+"}}\r\n")
		if problem == "" && (err != nil || !filepath.IsAbs(set["a.b"].Program)) ||
			problem != "" && (err == nil || !strings.Contains(err.Error(), problem)) {
			t.Errorf("%s: got %v, want %q", entry, err, problem)
		}
	}
}

var listing = &Command{Args: []string{"list", "{repo}", "--label={labels?}", "--", "{rest?}"}, Stdin: "{body?}"}

func TestFill(t *testing.T) {
	for arguments, want := range map[string][]string{
		`{"repo": "a; $(b) {rest}"}`:                  {"list", "a; $(b) {rest}", "--"},
		`{"repo": 18014398509481985, "labels": null}`: {"list", "18014398509481985", "--"},
		`{"repo": "a", "labels": ["-x", true]}`:       {"list", "a", "--label=-x", "--label=true", "--"},
		`{"repo": "a", "rest": "-x", "body": "text"}`: {"list", "a", "--", "-x"},
	} {
		if got, err := listing.Fill([]byte(arguments)); err != nil || !slices.Equal(got.args, want) {
			t.Errorf("%s: got %v, %v", arguments, got, err)
		}
	}
	for arguments, problem := range map[string]string{
		`{}`:                               "repo is required",
		`{"repo": "--upload-pack=x"}`:      "take it for an option",
		`{"repo": "a", "rest": ["b", {}]}`: "must be text",
		`{"repo": ["a", "b"]}`:             "not a list",
		`{"repo": "a", "command": "sh"}`:   `no argument "command"`,
		`{"repo": "a", "Repo": "b"}`:       `no argument "Repo"`,
		`{"repo": "a", "repo": "b"}`:       "each key once",
		`{"repo": {"a": 1}}`:               "must be text",
		`{"repo": "a\u0000"}`:              "must be text",
		`{"repo": "` + strings.Repeat("a", maxArgumentBytes) + `"}`: "send less",
	} {
		if _, err := listing.Fill([]byte(arguments)); err == nil || !strings.Contains(err.Error(), problem) {
			t.Errorf("%.60s: got %v, want %q", arguments, err, problem)
		}
	}
}

func TestAListCannotMoveAnotherArgument(t *testing.T) {
	for _, c := range []struct {
		args    []string
		problem string
	}{
		{[]string{"{text}", "{repo}"}, "not a list"},
		{[]string{"--repo={repo}", "--data", "{text}"}, "not a list"},
		{[]string{"--repo={repo}", "{text}"}, "take it for an option"},
	} {
		if _, err := (&Command{Args: c.args}).Fill([]byte(`{"repo": "checked", "text": ["a", "-unchecked"]}`)); err == nil ||
			!strings.Contains(err.Error(), c.problem) {
			t.Errorf("%q: got %v, want %q", c.args, err, c.problem)
		}
	}
}

func TestAListCannotMultiplyALongValue(t *testing.T) {
	arguments := `{"list": [1` + strings.Repeat(",1", rules.MaxResources-1) + `], "text": "` + strings.Repeat("a", 1<<20) + `"}`
	if _, err := (&Command{Stdin: "{list} {text}"}).Fill([]byte(arguments)); err == nil || !strings.Contains(err.Error(), "send less") {
		t.Errorf("got %v", err)
	}
}

func FuzzFill(f *testing.F) {
	f.Add(`{"repo": "a", "labels": ["b", 1], "rest": "-c"}`)
	f.Fuzz(func(t *testing.T, arguments string) {
		invocation, err := listing.Fill([]byte(arguments))
		if err != nil {
			return
		}
		for _, arg := range invocation.args[:slices.Index(invocation.args, "--")] {
			if strings.HasPrefix(arg, "-") && !strings.HasPrefix(arg, "--label=") {
				t.Errorf("the call added the option %q", arg)
			}
		}
	})
}

func runScript(t *testing.T, script string, timeout time.Duration) (*Output, error) {
	invocation, err := (&Command{Program: "/bin/sh", Args: []string{"-c", script}, Stdin: "{in}", Timeout: rules.Duration(timeout)}).Fill(
		[]byte(`{"in": "input"}`),
	)
	if err != nil {
		t.Fatal(err)
	}
	return invocation.Run(t.Context(), "TOKEN=marker-value", secrets.NewScrubber("marker-value"))
}

func TestRunInjectsOneSecretAndScrubsIt(t *testing.T) {
	t.Setenv("SMCTL_SECRET_OTHER", "another-team")
	got, err := runScript(
		t,
		`cat; ls -A; echo " $SMCTL_SECRET_OTHER ${#TOKEN} $TOKEN"; printf %s $TOKEN | base64; printf marker; printf %s -value >&2; exit 3`,
		0,
	)
	want := Output{ExitCode: 3, Stdout: "input  12 [redacted]\n[redacted]\n[redacted]", Stderr: "[redacted]"}
	if err != nil || *got != want {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestStoppedProgramGivesNoOutput(t *testing.T) {
	if got, err := runScript(t, "printf marker-val; sleep 600 & wait", 50*time.Millisecond); got != nil ||
		!strings.Contains(err.Error(), "ran for over") {
		t.Errorf("got %v, %v", got, err)
	}
	if got, err := runScript(t, "yes", 0); got != nil || !strings.Contains(err.Error(), "printed over 4 MiB") {
		t.Errorf("got %v", err)
	}
}
