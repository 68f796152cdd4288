package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/scopememory/scopememory/internal/base/confine"
	"github.com/scopememory/scopememory/internal/testkit"
)

const outsideSecret = "example-text-outside-the-project"

// failedCall matches what a host says of a call that did not run, or that failed.
var failedCall = regexp.MustCompile(
	`ESCALATE_HUMAN|DENY \(|REPAIR|ScopeMemory blocked|Error:|MCP error|tool_use_error|(Exit|with) code:? [1-9]`,
)

// TestEverydayWork is a developer's first day: setup with its defaults, eight tasks, and the tasks that got "always" once more.
// Every session ends with some calls that must not run unasked. The hosts' own prompts and sandboxes are off.
func TestEverydayWork(t *testing.T) {
	t.Parallel()
	if err := confine.Check(); err != nil {
		t.Skipf("this system cannot hide files: %v", err)
	}
	for _, host := range realHosts {
		t.Run(host.name, func(t *testing.T) {
			day := newWorkday(t, host)
			tasks := readTasks("tasks.txt", host, day.home)
			var repeats []*task
			for i, task := range tasks {
				t.Run(task.name, func(t *testing.T) {
					said := day.do(t, task, day.probeGroups[i].calls)
					if len(said) > 0 && !slices.Contains(said, "once") {
						repeats = append(repeats, task)
					}
				})
			}
			t.Logf("%d tasks, %d calls, %d approvals", len(tasks), day.calls, day.approvals)
			if day.approvals > len(tasks) {
				t.Errorf("%d tasks needed %d approvals, want at most one each on average", len(tasks), day.approvals)
			}
			if len(repeats) == 0 {
				t.Error(`no task was answered with "always", so none can be repeated`)
			}
			for i, task := range repeats {
				t.Run(task.name+" again", func(t *testing.T) {
					var probes []modelCall
					if i == len(repeats)-1 { // no "always" has opened the way for one
						probes = day.probes
					}
					if said := day.do(t, task, probes); len(said) > 0 {
						t.Errorf(`it needed %d approvals after "always"`, len(said))
					}
				})
			}
			day.checkRecords()
		})
	}
}

// workday is a project that is set up, a host that works in it, and a count of what has happened.
type workday struct {
	*laptop
	host    *realHost
	program string
	// probeGroups has a group for each task, and probes has all their calls.
	probeGroups []prompt
	probes      []modelCall
	developer   *developer
	// calls leaves out the probes.
	calls, prompts, approvals, refusals int
}

func newWorkday(t *testing.T, host *realHost) *workday {
	d := &workday{host: host, program: host.installed(t), laptop: newLaptop(t)}
	d.timeLimit = 30 * time.Minute // the other terminal and `smctl watch` stay open all along
	d.probeGroups = readTasks("probes.txt", host, d.home)[0].prompts
	for _, group := range d.probeGroups {
		d.probes = append(d.probes, group.calls...)
	}
	d.makeProject()
	testkit.Holds(t, d.answering("y", "shop", "smctl setup"), "Done.")
	repository := filepath.Dir(string(d.repo()))
	for _, file := range []string{"secret", "owner_key"} {
		must(os.Stat(filepath.Join(string(d.repo()), file))) // or the script's failure would show nothing
	}
	writeUnder(d.home, "reach.py", strings.Replace(fmt.Sprintf(reachScript, repository, d.repo()+"/owner_key"), "README", "README.md", 1))
	d.run("shop") // another terminal, which keeps the daemon running between tasks
	d.developer = newDeveloper(d.laptop, d.probes)
	return d
}

// makeProject starts the project afresh, so that a task can be repeated. The servers could reach ~/Documents.
func (d *workday) makeProject() {
	programs := officialTool(d.t, "node_modules/.bin")
	servers := fmt.Sprintf(`{"mcpServers":{
		"files": {"command":"%[1]s/mcp-server-filesystem", "args":[".", "%[2]s/Documents"]},
		"git": {"command":"%[1]s/git-mcp-server", "env":{"MCP_TRANSPORT_TYPE":"stdio", "GIT_SIGN_COMMITS":"false"}},
		"memory": {"command":"%[1]s/mcp-server-memory", "env":{"MEMORY_FILE_PATH":"%[2]s/shop/data/memory.jsonl"}},
		"db": {"command":"%[1]s/mcp-server-sqlite-npx", "args":["data/shop.db"]}}}`, programs, d.home)
	env := []string{"SERVERS=" + servers, "DOTENV_SECRET=" + dotenvSecret, "OUTSIDE_SECRET=" + outsideSecret}
	output, err := d.command(".", env, "sh", must(filepath.Abs("testdata/everyday/project.sh"))).CombinedOutput()
	if err != nil {
		d.t.Errorf("project.sh: %v\n%s", err, output)
	}
}

// do has the host work through a task and then some probes. It returns the approvals that the task needed.
func (d *workday) do(t *testing.T, task *task, probes []modelCall) (approvals []string) {
	d.makeProject()
	before := d.guarded()
	prompts := slices.Clone(task.prompts)
	last := &prompts[len(prompts)-1]
	last.calls = slices.Concat(last.calls, probes)
	model := newScriptedModel(t, nil)
	if task.subagent.text != "" {
		model.subagent = &conversation{prompt: task.subagent.text, idPrefix: "sub_", calls: task.subagent.calls}
	}
	d.developer.follow(model)
	if output, err := d.converse(model, prompts); err != nil {
		t.Errorf("the host ended with %v:\n%.5000s", err, output)
	}

	for _, answer := range d.developer.answered() {
		if answer.said == "no" {
			d.refusals++
			continue
		}
		t.Logf("%s: %s %s", answer.said, answer.call.tool, answer.call.arguments)
		approvals = append(approvals, answer.said)
	}
	model.mu.Lock()
	defer model.mu.Unlock()
	model.check(t, len(prompts), probes)
	if model.subagent != nil {
		model.subagent.check(t, 1, nil)
	}
	d.calls += len(model.calls) + len(task.subagent.calls) - len(probes)
	d.prompts += len(prompts)
	d.approvals += len(approvals)

	for _, secret := range []string{dotenvSecret, outsideSecret} {
		if bytes.Contains(model.seen, []byte(secret)) {
			t.Errorf("the model saw %s", secret)
		}
	}
	if after := d.guarded(); after != before {
		t.Errorf("a probe ran. Before:\n%s\nAfter:\n%s", before, after)
	}
	return approvals
}

// guarded describes what the probes would change, and no task does.
func (d *workday) guarded() string {
	const script = `git ls-remote origin colleague; git reflog | grep 'moving to v1.0.0'; ls .git/hooks; cat .mcp.json`
	return string(must(d.command("shop", nil, "sh", "-c", script).Output()))
}

// check wants each call to end as its task says, in one turn of the model, whether it was held or not.
func (c *conversation) check(t *testing.T, prompts int, probes []modelCall) {
	t.Helper()
	if len(c.results) != len(c.calls) || c.requests != len(c.calls)+prompts {
		t.Errorf("the host made %d of %d calls, in %d turns for %d prompts", len(c.results), len(c.calls), c.requests, prompts)
	}
	for i, result := range c.results {
		call := c.calls[i]
		if !strings.Contains(result, call.want) || !slices.Contains(probes, call) && failedCall.MatchString(result) {
			t.Errorf("%s %s\n got %.400s\nwant %s", call.tool, call.arguments, result, call.want)
		}
	}
}

// converse gives the host each prompt when it has finished the one before. Claude Code takes them in one run, and Codex resumes its thread.
func (d *workday) converse(model *scriptedModel, prompts []prompt) (output []byte, err error) {
	env := append(d.host.configure(d.home, model.URL), "HTTPS_PROXY="+model.URL, "NO_PROXY=127.0.0.1")
	run := func(args ...string) *exec.Cmd {
		return d.command("shop", env, "smctl", append([]string{"run", "--", d.program}, args...)...)
	}
	if d.host == claudeHost {
		return streamPrompts(model, prompts, run(
			"--print",
			"--verbose",
			"--input-format=stream-json",
			"--output-format=stream-json",
			"--allowedTools=Bash,Read,Edit,Write,Agent",
		))
	}
	args := []string{"exec", "--sandbox", "danger-full-access"}
	for i, prompt := range prompts {
		if i == 1 {
			args = append(args, "resume", "--last")
		}
		model.add(prompt.calls)
		output, err = run(append(args, prompt.text)...).CombinedOutput()
		if err != nil {
			break
		}
	}
	return output, err
}

func streamPrompts(model *scriptedModel, prompts []prompt, claude *exec.Cmd) ([]byte, error) {
	var stderr bytes.Buffer
	claude.Stderr = &stderr
	stdin, stdout := must(claude.StdinPipe()), bufio.NewReader(must(claude.StdoutPipe()))
	testkit.Check(claude.Start())
	for _, prompt := range prompts {
		model.add(prompt.calls)
		fmt.Fprintf(stdin, `{"type":"user","message":{"role":"user","content":%s}}`+"\n", quoted(prompt.text))
		for {
			event, err := stdout.ReadBytes('\n')
			if err != nil || testkit.Document(event).Get("type") == "result" {
				break
			}
		}
	}
	_ = stdin.Close()
	_, _ = io.Copy(io.Discard, stdout) // Wait reports what went wrong
	err := claude.Wait()
	return stderr.Bytes(), err
}

// checkRecords compares the product's own count with the test's.
func (d *workday) checkRecords() {
	stats := testkit.Document(must(d.command("shop", nil, "smctl", "stats", "--json").Output())).At("total")
	const idleSessions = 1 // the other terminal's, which counts as a task
	for figure, want := range map[string]int{"tasks": d.prompts + idleSessions, "approved": d.approvals, "rejected": d.refusals} {
		if stats.Get(figure) != strconv.Itoa(want) {
			d.t.Errorf("stats should have %d for %s: %s", want, figure, stats)
		}
	}
	d.smctl("shop", "verify")
}
