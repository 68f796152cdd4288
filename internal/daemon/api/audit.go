package api

import (
	"context"
	"net/http"

	"github.com/scopememory/scopememory/client"
	"github.com/scopememory/scopememory/internal/advice"
	"github.com/scopememory/scopememory/internal/advice/memory"
	"github.com/scopememory/scopememory/internal/core/authority"
	"github.com/scopememory/scopememory/rules/scopes"
)

func (s *Server) decisions(ctx context.Context, actor memory.Actor, filter client.DecisionFilter) (client.DecisionPage, error) {
	return s.Authority.Grants.Decisions(ctx, actor.Team, filter)
}

// proof shows an agent its own proofs, and an auditor's key those of its team.
func (s *Server) proof(r *http.Request, caller authority.Caller) (any, error) {
	if caller.Key == nil {
		return s.Authority.Grants.ProofFor(r.Context(), caller.Session, r.PathValue("id"))
	}
	actor, err := advice.Admit(r.Context(), s.Repo.Sessions, caller, scopes.AuditRead)
	if err != nil {
		return nil, err
	}
	return s.Authority.Grants.ProofOfTeam(r.Context(), actor.Team, r.PathValue("id"))
}
