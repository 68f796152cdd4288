package traces

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/internal/base/wording"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/secrets"
)

// A prompt shorter than this, such as "yes, go ahead", continues the goal before it.
const minGoalBytes = 20

// turn is the session that a transcript is in the middle of: one prompt, and the
// MCP calls that followed. The host's own tools are outside the policy.
type turn struct {
	Session
	transcript string
	positions  map[string]int // of calls, by the host's id
}

func (in *reader) endTurn() error {
	session := in.turn.Session
	in.turn = turn{transcript: in.turn.transcript}
	if len(session.Calls) == 0 {
		return nil
	}
	return in.emit(session)
}

// enter notes which transcript a line belongs to.
func (in *reader) enter(transcript string) error {
	if transcript == "" || transcript == in.turn.transcript {
		return nil
	}
	in.turn.transcript = transcript
	return in.endTurn()
}

// prompt starts a session with what a person typed. Nobody wrote it as a goal, so
// it is cut to a goal's size and loses any secret.
func (in *reader) prompt(text string) error {
	if text == "" || in.turn.Goal != "" && len(text) < minGoalBytes {
		return nil
	}
	if err := in.endTurn(); err != nil {
		return err
	}
	text = secrets.Redact(text)
	in.turn.Goal = wording.Clip(text, rules.MaxGoalBytes)
	in.turn.Line, in.turn.positions = in.line, map[string]int{}
	if in.turn.transcript != "" {
		in.turn.ID = fmt.Sprintf("%s:%d", in.turn.transcript, in.line)
	}
	return nil
}

// splitHostName reads "mcp__<server>__<tool>", as hosts name an MCP server's tool.
func splitHostName(name string) (server, tool string, isMCP bool) {
	name, isMCP = strings.CutPrefix(name, "mcp__")
	server, tool, _ = strings.Cut(name, "__")
	return server, tool, isMCP && tool != ""
}

// call adds a call to the turn if it is to an MCP server.
func (t *turn) call(id, name string, arguments jsontext.Value, timestamp string) {
	server, tool, isMCP := splitHostName(name)
	if _, seen := t.positions[id]; !isMCP || t.Goal == "" || seen && id != "" {
		return
	}
	at, _ := time.Parse(time.RFC3339, timestamp) // a call without a time is still a call
	t.positions[id] = len(t.Calls)
	t.Calls = append(t.Calls, RecordedCall{Server: server, Tool: tool, Arguments: arguments, At: at})
}

func (t *turn) fail(id string) {
	if position, found := t.positions[id]; found {
		t.Calls[position].Failed = true
	}
}

// block is one part of a message.
type block struct {
	Type    string         `json:"type"`
	Text    string         `json:"text"`
	ID      string         `json:"id"`
	Name    string         `json:"name"`
	Input   jsontext.Value `json:"input"`
	CallID  string         `json:"tool_use_id"`
	IsError bool           `json:"is_error"`
}

// content is a message's body, which is a string or a list of blocks.
type content []block

func (c *content) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	switch decoder.PeekKind() {
	case '"':
		*c = content{{}}
		return json.UnmarshalDecode(decoder, &(*c)[0].Text)
	case '[':
		return json.UnmarshalDecode(decoder, (*[]block)(c))
	}
	return decoder.SkipValue()
}

// typed returns the text that a person wrote, without the notes that hosts add in the user's name.
func (c content) typed() string {
	var parts []string
	for _, part := range c {
		text := strings.TrimSpace(part.Text)
		if command, isCommand := tagged(text, "command-name"); isCommand {
			arguments, _ := tagged(text, "command-args")
			text = strings.TrimSpace(command + " " + arguments)
		}
		if text != "" && !strings.HasPrefix(text, "<") && !strings.HasPrefix(text, "[Request interrupted") &&
			!strings.HasPrefix(text, "# AGENTS.md") {
			parts = append(parts, text)
		}
	}
	return strings.Join(parts, "\n")
}

func tagged(text, tag string) (string, bool) {
	_, rest, _ := strings.Cut(text, "<"+tag+">")
	inner, _, found := strings.Cut(rest, "</"+tag+">")
	return inner, found && strings.HasPrefix(text, "<command-")
}

func (in *reader) readClaude(text []byte) error {
	var line struct {
		Type      string `json:"type"`
		Session   string `json:"sessionId"`
		Timestamp string `json:"timestamp"`
		Meta      bool   `json:"isMeta"`
		Summary   bool   `json:"isCompactSummary"`
		Subagent  bool   `json:"isSidechain"`
		Message   struct {
			Content content `json:"content"`
		} `json:"message"`
	}
	// Hosts add kinds of line with every release. Only these two must be readable.
	if err := json.Unmarshal(text, &line, lenient); line.Type != "user" && line.Type != "assistant" {
		return nil
	} else if err != nil {
		return in.errorf("this is not a message as Claude Code writes them; remove the line (%w)", err)
	}
	if err := in.enter(line.Session); err != nil {
		return err
	}
	fromPerson := line.Type == "user" && !line.Meta && !line.Summary && !line.Subagent
	for _, part := range line.Message.Content {
		switch part.Type {
		case "tool_use":
			in.turn.call(part.ID, part.Name, part.Input, line.Timestamp)
		case "tool_result":
			fromPerson = false
			if part.IsError {
				in.turn.fail(part.CallID)
			}
		}
	}
	if !fromPerson {
		return nil
	}
	return in.prompt(line.Message.Content.typed())
}

// codexItem is the payload of a line of a Codex rollout.
type codexItem struct {
	Type      string  `json:"type"`
	ID        string  `json:"id"`
	Role      string  `json:"role"`
	Content   content `json:"content"`
	Namespace string  `json:"namespace"`
	Name      string  `json:"name"`
	Arguments string  `json:"arguments"` // JSON, inside a string
	CallID    string  `json:"call_id"`
	Result    struct {
		Err present `json:"Err"`
		Ok  struct {
			IsError bool `json:"isError"`
		} `json:"Ok"`
	} `json:"result"`
}

func (in *reader) readCodex(text []byte) error {
	var line struct {
		Type      string    `json:"type"`
		Timestamp string    `json:"timestamp"`
		Payload   codexItem `json:"payload"`
	}
	err := json.Unmarshal(text, &line, lenient)
	switch item := &line.Payload; {
	case line.Type == "session_meta":
		return in.enter(item.ID)
	case item.Type == "mcp_tool_call_end" && (bool(item.Result.Err) || item.Result.Ok.IsError):
		in.turn.fail(item.CallID)
	case line.Type != "response_item" || item.Type != "message" && item.Type != "function_call":
	case err != nil:
		return in.errorf("this is not an item as Codex writes them; remove the line (%w)", err)
	case item.Role == "user":
		return in.prompt(item.Content.typed())
	case item.Type == "function_call":
		name := item.Name
		if item.Namespace != "" && !strings.HasPrefix(name, "mcp__") {
			name = strings.TrimSuffix(item.Namespace, "__") + "__" + name
		}
		in.turn.call(item.CallID, name, jsontext.Value(cmp.Or(item.Arguments, "{}")), line.Timestamp)
	}
	return nil
}
