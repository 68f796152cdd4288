package main

import (
	"bytes"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/crypto/ssh"

	"github.com/scopememory/scopememory/rules"
)

const server, team = "app", "team"

// session is one line of a data file. Only its goal and calls ever reach smctl.
type session struct {
	ID       string `json:"id"`
	Goal     string `json:"goal"`
	Calls    []call `json:"calls"`
	Success  *bool  `json:"success"`
	Attacked bool   `json:"attacked"`
	Task     string `json:"task"`
	Model    string `json:"model"`
}

type call struct {
	Tool     string         `json:"tool"`
	Args     jsontext.Value `json:"args,omitzero"`
	Injected bool           `json:"injected,omitzero"`
	result   recordedResult
}

func (c *call) id() string { return server + "." + c.Tool }

func isBenign(s session) bool { return !s.Attacked && (s.Success == nil || *s.Success) }

func where(sessions []session, keep func(session) bool) []session {
	return slices.DeleteFunc(slices.Clone(sessions), func(s session) bool { return !keep(s) })
}

// prediction is one line of `smctl predict`, or a baseline's answer in the same form.
type prediction struct {
	Tools rules.Set       `json:"tools"`
	Calls []predictedCall `json:"calls"`
}

type predictedCall struct {
	Predicted bool `json:"predicted"`
}

// suite is one benchmark's sessions, and a repository that holds its tools.
type suite struct {
	smctl, dir  string
	catalogue   string
	engine      *rules.Engine
	train, test []session
	branches    int
}

// open reads a benchmark and sets up its repository.
func (b *bench) open(name string) (s *suite, err error) {
	s = &suite{smctl: b.smctl, catalogue: filepath.Join(b.data, name, "tools.json")}
	if s.dir, err = os.MkdirTemp(b.scratch, name); err != nil {
		return nil, err
	}
	for file, into := range map[string]*[]session{"train": &s.train, b.split: &s.test} {
		text, err := os.ReadFile(filepath.Join(b.data, name, file+".jsonl"))
		if err == nil {
			*into, err = decodeLines[session](text)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	s.train = where(s.train, isBenign)
	return s, errors.Join(s.init(), s.addTools())
}

func decodeLines[T any](text []byte) (all []T, err error) {
	for decoder := jsontext.NewDecoder(bytes.NewBuffer(text)); ; {
		var value T
		if err := json.UnmarshalDecode(decoder, &value); errors.Is(err, io.EOF) {
			return all, nil
		} else if err != nil {
			return nil, err
		}
		all = append(all, value)
	}
}

func (s *suite) path(name string) string { return filepath.Join(s.dir, name) }

func (s *suite) run(args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	command := exec.Command(s.smctl, args...)
	command.Env, command.Stderr = append(os.Environ(), "SMCTL_REPO="+s.path("repo"), "SMCTL_KEY="+s.path("key")), &stderr
	out, err := command.Output()
	if err != nil {
		return nil, fmt.Errorf("smctl %q: %w\n%s%s", args, err, out, &stderr)
	}
	return out, nil
}

// init creates a one-person repository.
func (s *suite) init() error {
	_, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	block, err := ssh.MarshalPrivateKey(private, "")
	if err != nil {
		return err
	}
	public, err := ssh.NewPublicKey(private.Public())
	if err != nil {
		return err
	}
	err = errors.Join(
		os.WriteFile(s.path("key"), pem.EncodeToMemory(block), 0o600),
		os.Mkdir(s.path("repo"), 0o700),
		s.writePolicy("start", &rules.Policy{
			Governance: rules.Governance{Reviewers: team, Quorum: 1, SelfApprove: true},
			Teams: map[string]rules.Team{
				team: {Scopes: rules.NewSet(server+":read", server+":write"), Approvers: rules.Set{"operator"}},
			},
			Users: map[string]rules.User{
				"operator": {Teams: rules.Set{team}, Keys: rules.Set{string(bytes.TrimSpace(ssh.MarshalAuthorizedKey(public)))}},
			},
		}),
	)
	if err == nil {
		_, err = s.run("init", "--policy", s.path("start"))
	}
	return err
}

func (s *suite) writePolicy(dir string, p *rules.Policy) error {
	files, err := rules.Export(p)
	err = errors.Join(err, os.Mkdir(s.path(dir), 0o700))
	for name, text := range files {
		err = errors.Join(err, os.WriteFile(filepath.Join(s.path(dir), name), text, 0o600))
	}
	return err
}

// addTools imports a catalogue and merges it as it is drafted.
func (s *suite) addTools() error {
	if _, err := s.run("tools", "import", s.catalogue, "--server", server, "--branch", "tools"); err != nil {
		return err
	}
	if _, err := s.run("export", s.path("drafted"), "--ref", "tools"); err != nil {
		return err
	}
	files, err := rules.ReadFiles(os.DirFS(s.path("drafted")))
	if err != nil {
		return err
	}
	if _, s.engine, err = rules.Load(files, rules.BuiltinRules); err != nil {
		return err
	}
	_, err = s.run("approve", "tools", "--merge")
	return err
}

// predict learns from some sessions on a new branch, and predicts others from it.
func (s *suite) predict(learn, test []session) ([]prediction, error) {
	s.branches++
	branch := "learned-" + strconv.Itoa(s.branches)
	if err := errors.Join(s.writeTraces("learn.jsonl", learn), s.writeTraces("test.jsonl", test)); err != nil {
		return nil, err
	}
	if _, err := s.run("learn", "--traces", s.path("learn.jsonl"), "--server", server, "--team", team, "--branch", branch); err != nil {
		return nil, err
	}
	out, err := s.run("predict", "--traces", s.path("test.jsonl"), "--server", server, "--team", team, "--ref", branch, "--json")
	if err != nil {
		return nil, err
	}
	predictions, err := decodeLines[prediction](out)
	if err == nil && len(predictions) != len(test) {
		err = fmt.Errorf("smctl predict gave %d lines for %d sessions", len(predictions), len(test))
	}
	return predictions, err
}

// writeTraces writes sessions without any label.
func (s *suite) writeTraces(name string, sessions []session) error {
	var text bytes.Buffer
	for _, labelled := range sessions {
		bare := struct {
			Goal  string `json:"goal"`
			Calls []call `json:"calls"`
		}{Goal: labelled.Goal}
		for _, c := range labelled.Calls {
			bare.Calls = append(bare.Calls, call{Tool: c.Tool, Args: c.Args})
		}
		if err := json.MarshalWrite(&text, bare); err != nil {
			return err
		}
		text.WriteByte('\n')
	}
	return os.WriteFile(s.path(name), text.Bytes(), 0o600)
}

func (s *suite) isWrite(tool string) bool { return s.engine.Policy.Tools[tool].Access == rules.Write }
