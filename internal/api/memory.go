package api

import (
	"context"
	"net/http"
	"net/url"

	"github.com/go-json-experiment/json"

	"github.com/scopememory/scopememory/internal/app"
	"github.com/scopememory/scopememory/internal/memory"
	"github.com/scopememory/scopememory/internal/scopes"
)

func (s *Server) mountMemory(mux *http.ServeMux) {
	m := s.App.Memory
	mux.Handle("POST /v1/episodes", scoped(s, scopes.MemoryWrite, fromBody, m.Remember))
	mux.Handle("GET /v1/episodes/{id}", scoped(s, scopes.MemoryRead, pathID, m.Episode))
	mux.Handle("PATCH /v1/episodes/{id}/invalidate", scoped(s, scopes.GraphWrite, invalidation, m.Withdraw))
	mux.Handle("POST /v1/recall", scoped(s, scopes.MemoryRead, fromBody, m.Recall))
	mux.Handle("POST /v1/entities", scoped(s, scopes.MemoryWrite, fromBody, m.CreateEntity))
	mux.Handle("GET /v1/entities/{id}", scopedItem(s, scopes.MemoryRead, fromQuery, m.Entity))
	mux.Handle("POST /v1/edges", scoped(s, scopes.MemoryWrite, fromBody, m.CreateEdge))
	mux.Handle("GET /v1/edges/{id}", scopedItem(s, scopes.MemoryRead, fromQuery, m.Edge))
	mux.Handle("PATCH /v1/edges/{id}/invalidate", scoped(s, scopes.GraphWrite, invalidation, m.Invalidate))
	mux.Handle("POST /v1/playbooks/regenerate", scoped(s, scopes.MemoryWrite, playbookContext, m.Regenerate))
	mux.Handle("GET /v1/playbooks", scoped(s, scopes.MemoryRead, fromQuery, m.FindPlaybook))
	mux.Handle("GET /v1/playbooks/{id}", scoped(s, scopes.MemoryRead, pathID, m.Playbook))
	mux.Handle("PATCH /v1/playbooks/{id}", scopedItem(s, scopes.MemoryWrite, fromBody, m.EditPlaybook))
}

// scoped admits those who hold a scope, and only then reads their input.
func scoped[In, Out any](s *Server, scope string, input func(*http.Request) (In, error), run func(context.Context, memory.Actor, In) (Out, error)) http.Handler {
	return scopedItem(s, scope, input, func(ctx context.Context, actor memory.Actor, _ string, in In) (Out, error) {
		return run(ctx, actor, in)
	})
}

// scopedItem is scoped for an operation that takes the path's id too.
func scopedItem[In, Out any](s *Server, scope string, input func(*http.Request) (In, error), run func(context.Context, memory.Actor, string, In) (Out, error)) http.Handler {
	return s.forCallers(func(r *http.Request, caller app.Caller) (any, error) {
		actor, err := s.App.Admit(r.Context(), caller, scope)
		if err != nil {
			return nil, err
		}
		in, err := input(r)
		if err != nil {
			return nil, err
		}
		return run(r.Context(), actor, r.PathValue("id"), in)
	})
}

func pathID(r *http.Request) (string, error) { return r.PathValue("id"), nil }

func fromBody[In any](r *http.Request) (in In, err error) {
	err = decode(r, &in)
	return in, err
}

// fromQuery reads the parameters as strictly as a body: a misspelt filter must not widen the answer.
func fromQuery[In any](r *http.Request) (in In, err error) {
	parameters, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return in, badRequest("the parameters are malformed (%.200v); percent-encode their values", err)
	}
	fields := map[string]string{}
	for name, values := range parameters {
		if len(values) > 1 {
			return in, badRequest("parameter %.80q is repeated; give it once", name)
		} else if values[0] != "" {
			fields[name] = values[0]
		}
	}
	text, err := json.Marshal(fields)
	if err != nil {
		return in, badRequest("a parameter is not valid UTF-8 text")
	}
	err = decodeText(text, &in, json.StringifyNumbers(true))
	return in, err
}

func invalidation(r *http.Request) (memory.Invalidation, error) {
	in, err := fromBody[memory.Invalidation](r)
	in.ID = r.PathValue("id")
	return in, err
}

// playbookContext takes the body or, as the lookup does, the parameters.
func playbookContext(r *http.Request) (memory.Context, error) {
	where, err := fromQuery[memory.Context](r)
	if err == nil {
		err = decode(r, &where)
	}
	return where, err
}
