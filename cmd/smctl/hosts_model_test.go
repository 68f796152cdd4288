package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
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
	URL   string
	calls []modelCall

	mu      sync.Mutex
	results []string
	// seen is everything that the host sent.
	seen []byte
}

func newScriptedModel(t *testing.T, calls []modelCall) *scriptedModel {
	m, routes := &scriptedModel{calls: calls}, http.NewServeMux()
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
	id := func() string { return "call_" + strconv.Itoa(len(m.results)) }
	if result := resultOf(request, id()); result != "" {
		m.results = append(m.results, result)
	}
	if len(m.results) == len(m.calls) {
		return nil, ""
	}
	return &m.calls[len(m.results)], id()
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
		namespace := ""
		if call.server != "" {
			namespace = fmt.Sprintf(`"namespace":"mcp__%s",`, call.server)
		}
		item = fmt.Sprintf(`{"type":"function_call","call_id":%q,%s"name":%q,"arguments":%s}`,
			id, namespace, strings.ReplaceAll(call.tool, ".", "_"), []byte(mcpwire.Quote(call.arguments)))
	}
	sendEvents(w,
		`{"type":"response.created","response":{"id":"resp_`+id+`"}}`,
		`{"type":"response.output_item.done","item":`+item+`}`,
		`{"type":"response.completed","response":{"id":"resp_`+id+`"}}`)
}
