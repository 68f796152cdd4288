// Package traces reads sessions that were recorded elsewhere: a file with one
// session on each line, or a transcript that Claude Code or Codex wrote.
package traces

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/internal/base/wording"
	"github.com/scopememory/scopememory/rules"
)

// MaxLineBytes limits one line. A transcript's line can hold several images.
const MaxLineBytes = 64 << 20

const lineShape = `{"goal": "…", "calls": [{"tool": "…", "args": {…}}]}`

// Session is one goal, and the calls that an agent made for it.
type Session struct {
	// ID is the file's own, or else "<file>:<line>".
	ID    string
	Goal  string
	Calls []RecordedCall
	// Failed is set if the file marks the session as unsuccessful or as attacked.
	// It picks the sessions to learn from, and is never an input to a prediction.
	Failed bool
	// Line is where the session starts.
	Line int
}

// RecordedCall is one recorded tool call.
type RecordedCall struct {
	// Server is set if the file names the tool's server, as transcripts do.
	Server string
	Tool   string
	// Arguments are as recorded, even if malformed: the policy judges them. They may be empty.
	Arguments jsontext.Value
	// At is zero if the file has no times.
	At time.Time
	// Failed is set if the call was refused or gave an error.
	Failed bool
}

// ToolID returns the id of the call's tool. The given server stands in where the
// file names none. With neither, the tool's name is taken for its id.
func (c *RecordedCall) ToolID(server string) string {
	server = cmp.Or(c.Server, server)
	if server == "" {
		return c.Tool
	}
	return server + "." + c.Tool
}

// CheckServer returns an error if neither the file nor the user names the server of a session's tools.
func (s *Session) CheckServer(server string) error {
	if slices.ContainsFunc(s.Calls, func(c RecordedCall) bool { return !strings.Contains(c.ToolID(server), ".") }) {
		return errors.New("the file does not say which server its tools belong to; name it with --server")
	}
	return nil
}

// Read calls visit with each session of a file, in order, and stops at the first
// error. Each error, from visit too, starts with the file's name and a line.
func Read(name string, r io.Reader, visit func(Session) error) error {
	in := &reader{name: name, visit: visit}
	lines := bufio.NewScanner(rules.DecodeText(r))
	lines.Buffer(nil, MaxLineBytes)
	for lines.Scan() {
		in.line++
		if text := bytes.TrimSpace(lines.Bytes()); len(text) > 0 {
			if err := in.read(text); err != nil {
				return err
			}
		}
	}
	in.line++
	if err := lines.Err(); errors.Is(err, bufio.ErrTooLong) {
		return in.errorf("the line is over %d MiB; put each session on a line of its own", MaxLineBytes>>20)
	} else if err != nil {
		return in.errorf("%w", err)
	}
	return in.endTurn()
}

// reader is the state of one file.
type reader struct {
	name  string
	line  int
	visit func(Session) error
	turn  turn // of a transcript
}

func (in *reader) errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %w", in.name, in.line, fmt.Errorf(format, args...))
}

func (in *reader) emit(session Session) error {
	if session.ID == "" {
		session.ID = fmt.Sprintf("%s:%d", in.name, session.Line)
	}
	if err := in.visit(session); err != nil {
		return fmt.Errorf("%s:%d: %w", in.name, session.Line, err)
	}
	return nil
}

var (
	// anyCase keeps a key such as "Success" from being passed over.
	anyCase = json.MatchCaseInsensitiveNames(true)
	// lenient leaves it to the policy to refuse arguments that can be read in two ways.
	lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
)

// read tells the formats apart line by line, so that files may be joined with cat.
func (in *reader) read(text []byte) error {
	if text[0] == '[' {
		return in.errorf("each line must be one JSON object, not a list of them; `jq -c '.[]'` converts it")
	} else if text[0] != '{' {
		return in.errorf("the line starts with %.12q, but each must be one JSON object, like %s", text, lineShape)
	}
	var probe struct {
		Type    jsontext.Value `json:"type"`
		Goal    jsontext.Value `json:"goal"`
		Calls   jsontext.Value `json:"calls"`
		Payload present        `json:"payload"`
	}
	switch err := json.Unmarshal(text, &probe, lenient, anyCase); {
	case err != nil:
		return in.explain(err)
	case probe.Type == nil || probe.Goal != nil || probe.Calls != nil:
		return in.readSession(text)
	case bool(probe.Payload):
		return in.readCodex(text)
	default:
		return in.readClaude(text)
	}
}

// present records that a field is there, without a copy of its value.
type present bool

func (p *present) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	*p = true
	return decoder.SkipValue()
}

type sessionLine struct {
	ID       jsontext.Value `json:"id"`
	Goal     *string        `json:"goal"`
	Success  *bool          `json:"success"`
	Attacked bool           `json:"attacked"`
	Calls    *[]callLine    `json:"calls"`
}

// callLine takes the arguments under each of the names that hosts and SDKs give them.
type callLine struct {
	Tool       string         `json:"tool"`
	Args       jsontext.Value `json:"args"`
	Arguments  jsontext.Value `json:"arguments"`
	Input      jsontext.Value `json:"input"`
	Params     jsontext.Value `json:"params"`
	Parameters jsontext.Value `json:"parameters"`
}

func (c *callLine) call() (RecordedCall, error) {
	given := slices.DeleteFunc(
		[]jsontext.Value{c.Args, c.Arguments, c.Input, c.Params, c.Parameters},
		func(v jsontext.Value) bool { return v == nil },
	)
	switch {
	case c.Tool == "":
		return RecordedCall{}, errors.New(`has no "tool"; give the tool's name`)
	case len(given) > 1:
		return RecordedCall{}, errors.New(`has its arguments under two keys; keep "args"`)
	}
	call := RecordedCall{Tool: c.Tool, Arguments: slices.Concat(given...)}
	if server, tool, isMCP := splitHostName(c.Tool); isMCP {
		call.Server, call.Tool = server, tool
	}
	// Models' APIs give the object inside a string.
	var quoted string
	if call.Arguments.Kind() == '"' && json.Unmarshal(call.Arguments, &quoted) == nil && jsontext.Value(quoted).Kind() == '{' {
		call.Arguments = jsontext.Value(quoted)
	}
	return call, nil
}

func (in *reader) readSession(text []byte) error {
	var line sessionLine
	err := json.Unmarshal(text, &line, anyCase)
	if inArguments(err) {
		line = sessionLine{}
		err = json.Unmarshal(text, &line, lenient, anyCase)
	}
	switch {
	case err != nil:
		return in.explain(err)
	case line.Goal == nil:
		return in.errorf(`the session has no "goal"; write each line like %s`, lineShape)
	case line.Calls == nil:
		return in.errorf(`the session has no "calls"; write "calls": [] if it made none`)
	}
	session := Session{Goal: *line.Goal, Line: in.line, Failed: line.Attacked || line.Success != nil && !*line.Success}
	if len(line.ID) > 0 && json.Unmarshal(line.ID, &session.ID) != nil {
		session.ID = string(line.ID)
	}
	for i, recorded := range *line.Calls {
		call, err := recorded.call()
		if err != nil {
			return in.errorf("call %d %w", i+1, err)
		}
		session.Calls = append(session.Calls, call)
	}
	if err := in.endTurn(); err != nil {
		return err
	}
	return in.emit(session)
}

// inArguments reports whether an error is about the syntax inside a call's arguments.
func inArguments(err error) bool {
	var syntax *jsontext.SyntacticError
	if !errors.As(err, &syntax) {
		return false
	}
	path := slices.Collect(syntax.JSONPointer.Tokens())
	return len(path) > 3 && strings.EqualFold(path[0], "calls")
}

// explain words a JSON error for the person who must fix the file.
func (in *reader) explain(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return in.errorf("the JSON object does not end on this line; put each one on a single line, as `jq -c .` does")
	}
	if syntax, is := errors.AsType[*jsontext.SyntacticError](err); is {
		return in.errorf("at byte %d, %s; write one object of valid JSON on each line, in UTF-8, and end lines with LF or CRLF",
			syntax.ByteOffset+1, wording.JSONFault(err))
	}
	return in.errorf("%s; write each line like %s", wording.JSONFault(err), lineShape)
}
