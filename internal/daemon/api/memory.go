package api

import (
	"net/http"

	"github.com/scopememory/scopememory/internal/advice/memory"
	"github.com/scopememory/scopememory/rules/scopes"
)

func (s *Server) mountMemory(mux *http.ServeMux) {
	m := s.Memory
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

func pathID(r *http.Request) (string, error) { return r.PathValue("id"), nil }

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
