package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/examples"
	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/ops/policies"
	"github.com/scopememory/scopememory/review/identity"
	"github.com/scopememory/scopememory/rules"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// doltBinary builds the stock dolt CLI, once. SMCTL_DOLT names one that is built already.
var doltBinary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("SMCTL_DOLT"); path != "" {
		return path, nil
	}
	build := exec.Command("go", "tool", "-n", "dolt")
	build.Env = append(os.Environ(), "GOFLAGS=-tags=gms_pure_go")
	path, err := build.Output()
	return strings.TrimSpace(string(path)), err
})

// doltCommand runs the stock dolt CLI in a folder, with a home of its own and no network use.
func doltCommand(home, dir string, args ...string) *exec.Cmd {
	config := filepath.Join(home, ".dolt", "config_global.json")
	if _, err := os.Stat(config); err != nil {
		must(0, os.MkdirAll(filepath.Dir(config), 0o700))
		must(
			0,
			os.WriteFile(
				config,
				[]byte(
					`{"metrics.disabled":"true","versioncheck.disabled":"true","user.name":"someone","user.email":"someone@example.com"}`,
				),
				0o600,
			),
		)
	}
	cmd := exec.Command(must(doltBinary()), args...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), "DOLT_ROOT_PATH="+home, "DOLT_DISABLE_EVENT_FLUSH=1")
	return cmd
}

// writeExample writes the example policy to dir/policy, as export would, and a key
// for each of its users to dir/keys/<user>. A second reviewer, reviewer-2, joins them.
func writeExample(dir string, edit func(*rules.Policy)) {
	policy := examples.Policy()
	policy.Users["reviewer-2"] = rules.User{Teams: rules.Set{"security"}}
	if edit != nil {
		edit(policy)
	}
	must(0, os.MkdirAll(filepath.Join(dir, "keys"), 0o700))
	for name, user := range policy.Users {
		user.Keys = rules.Set{identity.PublicLine(must(identity.WriteNewKey(filepath.Join(dir, "keys", name))).PublicKey())}
		policy.Users[name] = user
	}
	must(0, policies.WriteFolder(filepath.Join(dir, "policy"), must(rules.Export(policy)), false))
}

// document is a JSON value to pick parts from.
type document jsontext.Value

// at returns the part that a dotted path leads to. It is empty if there is none.
func (d document) at(path string) document {
	for step := range strings.SplitSeq(path, ".") {
		var object map[string]jsontext.Value
		if json.Unmarshal(d, &object) == nil {
			d = document(object[step])
			continue
		}
		list := d.elements()
		i, err := strconv.Atoi(step)
		if err != nil || i >= len(list) {
			return nil
		}
		d = list[i]
	}
	return d
}

// elements returns those of a list, and none of anything else.
func (d document) elements() (list []document) {
	var values []jsontext.Value
	_ = json.Unmarshal(d, &values)
	for _, value := range values {
		list = append(list, document(value))
	}
	return list
}

// get returns a part as text: a string without its quotes, and anything else as compact JSON.
func (d document) get(path string) string {
	part := jsontext.Value(bytes.Clone(d.at(path)))
	var text string
	if json.Unmarshal(part, &text) == nil {
		return text
	}
	_ = part.Compact() // a missing part stays empty
	return string(part)
}

// server is a daemon in a process of its own.
type server struct {
	URL     string
	process *exec.Cmd
	log     lockedBuffer
}

type lockedBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}

// startServer runs `smctl serve` on a free port, and returns once it is ready.
func startServer(dir string, env []string, args ...string) (*server, error) {
	s := &server{process: exec.Command("smctl", append([]string{"serve", "--listen", "127.0.0.1:0"}, args...)...)}
	s.process.Dir, s.process.Env, s.process.Stderr, s.process.WaitDelay = dir, env, &s.log, time.Second
	stdout := must(s.process.StdoutPipe())
	if err := s.process.Start(); err != nil {
		return nil, err
	}
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("the daemon did not start (%w): %s", s.process.Wait(), s.log.String())
	}
	s.URL = strings.TrimSpace(strings.TrimPrefix(line, "Listening on "))
	return s, nil
}

// stop signals the daemon, and waits for it to end.
func (s *server) stop(signal os.Signal) error {
	if s.process.ProcessState != nil {
		return nil
	}
	_ = s.process.Process.Signal(signal) // Wait reports one that has ended by itself
	return s.process.Wait()
}

// send makes a request with a bearer token, unless that is empty.
func send(ctx context.Context, method, url, token, body string) (status int, reply document, err error) {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return 0, nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, nil, err
	}
	defer response.Body.Close()
	reply, err = io.ReadAll(response.Body)
	return response.StatusCode, reply, err
}

// world is a repository of the example policy in a scratch folder, for tests written in Go.
type world struct {
	t   *testing.T
	dir string
	// env is added to the environment of the daemons that serve starts.
	env    []string
	server *server
	// apart runs each command in a process of its own, which gets env too.
	apart bool
}

// newWorld creates the repository. The edit, which may be nil, changes the policy first.
func newWorld(t *testing.T, edit func(*rules.Policy)) *world {
	t.Helper()
	w := &world{t: t, dir: t.TempDir()}
	writeExample(w.dir, edit)
	w.ok("reviewer", "init", "--policy", w.path("policy"))
	return w
}

func (w *world) path(parts ...string) string {
	return filepath.Join(append([]string{w.dir}, parts...)...)
}

// smctl runs a command with --json as a user.
func (w *world) smctl(user string, args ...string) (status int, stdout document, stderr string) {
	var out, errs bytes.Buffer
	args = append([]string{"--repo", w.dir, "--key", w.path("keys", user), "--json"}, args...)
	if !w.apart {
		status = run(w.t.Context(), args, strings.NewReader(""), &out, &errs)
		return status, out.Bytes(), errs.String()
	}
	process := exec.CommandContext(w.t.Context(), "smctl", args...)
	process.Env, process.Stdout, process.Stderr = append(os.Environ(), w.env...), &out, &errs
	if err := process.Run(); process.ProcessState == nil {
		w.t.Fatal(err)
	}
	return process.ProcessState.ExitCode(), out.Bytes(), errs.String()
}

// ok runs a command that must succeed.
func (w *world) ok(user string, args ...string) document {
	w.t.Helper()
	status, stdout, stderr := w.smctl(user, args...)
	if status != 0 {
		w.t.Fatalf("smctl %s: exit status %d\n%s%s", strings.Join(args, " "), status, stderr, stdout)
	}
	return stdout
}

// refused runs a command that must be refused, with a message that holds some text.
func (w *world) refused(want, user string, args ...string) {
	w.t.Helper()
	if status, stdout, stderr := w.smctl(user, args...); status != exitRefused || !strings.Contains(stderr+string(stdout), want) {
		w.t.Fatalf("smctl %s: exit status %d, want 1 and %q\n%s%s", strings.Join(args, " "), status, want, stderr, stdout)
	}
}

// propose applies an edit of main's policy on a branch, as a user.
func (w *world) propose(user, branch string, edit func(*rules.Policy)) {
	w.t.Helper()
	dir := w.t.TempDir()
	w.ok(user, "export", dir)
	policy := must(rules.Parse(must(policies.ReadFolder(dir)), rules.BuiltinRules)).Policy
	edit(policy)
	must(0, policies.WriteFolder(dir, must(rules.Export(policy)), true))
	w.ok(user, "apply", dir, "--branch", branch)
}

// serve starts a daemon, which stops with the test.
func (w *world) serve(args ...string) *server {
	w.t.Helper()
	s, err := startServer(w.dir, append(os.Environ(), w.env...), append(args, "--repo", w.dir)...)
	if err != nil {
		w.t.Fatal(err)
	}
	w.t.Cleanup(func() {
		if err := s.stop(os.Interrupt); err != nil {
			w.t.Errorf("the daemon ended with %v", err)
		}
		if w.t.Failed() {
			w.t.Log(s.log.String())
		}
	})
	w.server = s
	return s
}

// delegate starts sales-rep's session for renewal-bot, and returns its id and token.
func (w *world) delegate(flags ...string) (session, token string) {
	w.t.Helper()
	if len(flags) == 0 {
		flags = []string{"--recipe", "renewal-prep"}
	}
	reply := w.ok(
		"sales-rep",
		append([]string{"delegate", "--agent", "renewal-bot", "--team", "sales", "--goal", "Do the work"}, flags...)...)
	return reply.get("session"), reply.get("token")
}

// api makes a request to the daemon, such as "POST /v1/preflight".
func (w *world) api(token, route, body string) (status int, reply document) {
	w.t.Helper()
	method, path, _ := strings.Cut(route, " ")
	status, reply, err := send(w.t.Context(), method, w.server.URL+path, token, body)
	if err != nil {
		w.t.Fatal(err)
	}
	return status, reply
}

// authorize makes a call that must get a decision.
func (w *world) authorize(token, tool, arguments string, want rules.Outcome) document {
	w.t.Helper()
	status, reply := w.api(token, "POST /v1/authorize", fmt.Sprintf(`{"tool":%q,"arguments":%s}`, tool, cmp.Or(arguments, "{}")))
	if status != http.StatusOK || reply.get("decision") != string(want) {
		w.t.Fatalf("%s %s: status %d, want %s: %s", tool, arguments, status, want, reply)
	}
	return reply
}

// dolt runs the stock dolt CLI in one of the repository's databases.
func (w *world) dolt(database string, args ...string) string {
	w.t.Helper()
	output, err := doltCommand(w.path("home"), repository.HomeOf(w.dir).Path(database), args...).CombinedOutput()
	if err != nil {
		w.t.Fatalf("dolt %s: %v\n%s", strings.Join(args, " "), err, output)
	}
	return string(output)
}
