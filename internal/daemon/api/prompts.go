package api

import (
	"net/http"

	"github.com/scopememory/scopememory/client"
	"github.com/scopememory/scopememory/internal/advice/learning"
	"github.com/scopememory/scopememory/internal/core/authority"
)

// MountPrompts adds the route on which hosts report prompts.
func (s *Server) MountPrompts(mux *http.ServeMux, prompts *learning.Prompts) {
	mux.Handle("POST /v1/prompts", s.forAgents(func(r *http.Request, caller authority.Caller) (any, error) {
		var prompt client.Prompt
		if err := decode(r, &prompt); err != nil {
			return nil, err
		}
		if err := prompts.Report(r.Context(), caller.Session, prompt.Text); err != nil {
			return nil, err
		}
		return client.PromptReceipt{Counted: true}, nil
	}))
}
