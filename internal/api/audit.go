package api

import (
	"context"
	"net/http"

	"github.com/scopememory/scopememory/internal/app"
	"github.com/scopememory/scopememory/internal/grants"
	"github.com/scopememory/scopememory/internal/memory"
	"github.com/scopememory/scopememory/internal/scopes"
)

func (s *Server) decisions(ctx context.Context, actor memory.Actor, filter grants.DecisionFilter) (grants.DecisionPage, error) {
	return s.App.Grants.Decisions(ctx, actor.Team, filter)
}

// proof shows an agent its own proofs, and an auditor's key those of its team.
func (s *Server) proof(r *http.Request, caller app.Caller) (any, error) {
	if caller.Key == nil {
		return s.App.Grants.ProofFor(r.Context(), caller.Session, r.PathValue("id"))
	}
	actor, err := s.App.Admit(r.Context(), caller, scopes.AuditRead)
	if err != nil {
		return nil, err
	}
	return s.App.Grants.ProofOfTeam(r.Context(), actor.Team, r.PathValue("id"))
}
