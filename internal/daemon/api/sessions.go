package api

import (
	"errors"
	"net/http"

	"github.com/scopememory/scopememory/client"
	"github.com/scopememory/scopememory/internal/core/authority"
	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/rules"
)

func (s *Server) delegate(r *http.Request, caller authority.Caller) (any, error) {
	var body client.DelegationBody
	if err := decode(r, &body); err != nil {
		return nil, err
	}
	child, err := s.Authority.Grants.Child(r.Context(), caller.Session, body.Agent, body.Scopes, body.TTL)
	if err != nil {
		return nil, err
	}
	return s.Authority.Issue(child)
}

func (s *Server) session(r *http.Request, caller authority.Caller) (any, error) {
	var reply client.SessionReply
	err := s.Authority.Grants.View(r.Context(), caller.Session, func(current *grants.SessionState) error {
		reply = client.SessionReply{Session: current.Session, Status: current.State.Status(caller.Session, current.Now)}
		return nil
	})
	return reply, err
}

func (s *Server) endSession(r *http.Request, caller authority.Caller) (any, error) {
	if err := s.Authority.Grants.SetStatus(r.Context(), caller.Session, rules.Ended, ""); err != nil {
		return nil, err
	}
	return s.session(r, caller)
}

func (s *Server) renew(r *http.Request, caller authority.Caller) (any, error) {
	return s.Authority.Reissue(r.Context(), caller.Session)
}

func (s *Server) health(w http.ResponseWriter, r *http.Request) {
	main, err := s.Repo.Current(r.Context())
	err = errors.Join(err, s.Repo.Store.CheckSpace())
	if err != nil {
		s.Fail(w, r, err)
		return
	}
	reply := client.HealthReply{Status: "ok", Commit: main.Commit}
	if fault := s.Repo.Gate.Main.Fault(); fault != nil {
		reply.Status, reply.Fault = "degraded", fault.Error()
	}
	Send(w, http.StatusOK, reply)
}
