package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/scopememory/scopememory/internal/mcp/mcpwire"
	"github.com/scopememory/scopememory/internal/testkit"
)

// modelCall is a tool call that a scripted model makes.
type modelCall struct {
	// server is empty for a host's own tool.
	server, tool, arguments string
	// want is part of what the host must tell the model.
	want string
}

// scriptedModel stands in for a host's model: it makes some calls in order, and keeps what the host says of each.
// It speaks Anthropic's Messages API and OpenAI's Responses API. As a proxy it refuses everything, so no host gets further.
type scriptedModel struct {
	URL string

	mu sync.Mutex
	conversation
	// subagent, which may be nil, answers the requests that hold its prompt and none of the main conversation's calls.
	subagent *conversation
	// latest is the call that was made last.
	latest modelCall
	// seen is everything that the host sent.
	seen []byte
}

// conversation is what one agent does. Its turn ends whenever it has no call left.
type conversation struct {
	prompt, idPrefix string
	calls            []modelCall
	results          []string
	// requests counts the host's requests to the model.
	requests int
}

// idFromResult, in a call's arguments, stands for the id of a subagent or a request in the result before it.
const idFromResult = "@ID@"

var idPattern = regexp.MustCompile(`\w+-r\d+\b|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

func newScriptedModel(t *testing.T, calls []modelCall) *scriptedModel {
	m, routes := &scriptedModel{conversation: conversation{idPrefix: "call_", calls: calls}}, http.NewServeMux()
	routes.HandleFunc("POST /v1/messages", m.messages)
	routes.HandleFunc("POST /v1/responses", m.responses)
	listener := httptest.NewServer(routes)
	t.Cleanup(listener.Close)
	m.URL = listener.URL
	return m
}

// next notes the result of the latest call, if the request has it, and returns the next call and its id, or nil.
func (m *scriptedModel) next(r *http.Request, resultOf func(request testkit.Document, id string) string) (*modelCall, string) {
	request, _ := io.ReadAll(r.Body) // a request that is cut short has no result
	m.mu.Lock()
	defer m.mu.Unlock()
	m.seen = append(m.seen, request...)
	c := &m.conversation
	if m.subagent != nil && bytes.Contains(request, []byte(m.subagent.prompt)) && !bytes.Contains(request, []byte(`"`+c.idPrefix+`0"`)) {
		c = m.subagent
	}
	c.requests++
	id := func() string { return c.idPrefix + strconv.Itoa(len(c.results)) }
	result := resultOf(request, id())
	if result != "" {
		c.results = append(c.results, result)
	}
	if len(c.results) == len(c.calls) {
		return nil, "end_" + id()
	}
	call := c.calls[len(c.results)]
	m.latest = call
	call.arguments = strings.ReplaceAll(call.arguments, idFromResult, idPattern.FindString(result))
	return &call, id()
}

func sendEvents(w http.ResponseWriter, events ...string) {
	w.Header().Set("Content-Type", "text/event-stream")
	for _, event := range events {
		fmt.Fprintf(w, "event: %s\ndata: %s\n\n", testkit.Document(event).Get("type"), event)
	}
}

func (m *scriptedModel) messages(w http.ResponseWriter, r *http.Request) {
	call, id := m.next(r, func(request testkit.Document, id string) string {
		for _, message := range request.At("messages").Elements() {
			for _, block := range message.At("content").Elements() {
				if block.Get("tool_use_id") == id {
					return block.Get("content")
				}
			}
		}
		return ""
	})
	block, delta, stop := `{"type":"text","text":""}`, `{"type":"text_delta","text":"Done."}`, "end_turn"
	if call != nil {
		name := call.tool
		if call.server != "" {
			name = "mcp__" + call.server + "__" + strings.ReplaceAll(name, ".", "_")
		}
		block, stop = fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%q,"input":{}}`, id, name), "tool_use"
		delta = fmt.Sprintf(`{"type":"input_json_delta","partial_json":%s}`, []byte(mcpwire.Quote(call.arguments)))
	}
	sendEvents(
		w,
		`{"type":"message_start","message":{"id":"msg_`+id+`","type":"message","role":"assistant","model":"scripted","content":[],"usage":{"input_tokens":1,"output_tokens":1}}}`,
		`{"type":"content_block_start","index":0,"content_block":`+block+`}`,
		`{"type":"content_block_delta","index":0,"delta":`+delta+`}`,
		`{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"`+stop+`"},"usage":{"output_tokens":1}}`,
		`{"type":"message_stop"}`,
	)
}

func (m *scriptedModel) responses(w http.ResponseWriter, r *http.Request) {
	call, id := m.next(r, func(request testkit.Document, id string) string {
		for _, item := range request.At("input").Elements() {
			if item.Get("call_id") == id && item.Get("type") == "function_call_output" {
				return item.Get("output")
			}
		}
		return ""
	})
	item := `{"type":"message","role":"assistant","content":[{"type":"output_text","text":"Done."}]}`
	if call != nil {
		namespace, name := "", call.tool
		if call.server != "" {
			namespace = fmt.Sprintf(`"namespace":"mcp__%s",`, call.server)
		} else if group, tool, isGrouped := strings.Cut(name, "."); isGrouped {
			namespace, name = fmt.Sprintf(`"namespace":%q,`, group), tool
		}
		item = fmt.Sprintf(`{"type":"function_call","call_id":%q,%s"name":%q,"arguments":%s}`,
			id, namespace, strings.ReplaceAll(name, ".", "_"), []byte(mcpwire.Quote(call.arguments)))
	}
	sendEvents(w,
		`{"type":"response.created","response":{"id":"resp_`+id+`"}}`,
		`{"type":"response.output_item.done","item":`+item+`}`,
		`{"type":"response.completed","response":{"id":"resp_`+id+`"}}`)
}

// add gives the model more to do, for the next prompt.
func (m *scriptedModel) add(calls []modelCall) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.calls = append(m.calls, calls...)
}
