// Package api is the daemon's REST interface.
package api

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/dolt"
	"github.com/scopememory/scopememory/internal/app"
	"github.com/scopememory/scopememory/internal/grants"
	"github.com/scopememory/scopememory/internal/ledger"
	"github.com/scopememory/scopememory/internal/memory"
	"github.com/scopememory/scopememory/internal/scopes"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// MaxBodyBytes bounds a request's body.
const MaxBodyBytes = rules.MaxArgumentBytes

// Server answers for one repository.
type Server struct{ App *app.App }

// Mount adds the routes.
func (s *Server) Mount(mux *http.ServeMux) {
	mux.HandleFunc("GET /healthz", s.health)
	mux.Handle("POST /v1/preflight", s.forAgents(s.preflight))
	mux.Handle("POST /v1/authorize", s.forAgents(s.authorize))
	mux.Handle("POST /v1/hook", s.forAgents(s.hook))
	mux.Handle("POST /v1/exec", s.forAgents(s.exec))
	mux.Handle("GET /v1/requests/{id}", s.forAgents(s.request))
	mux.Handle("GET /v1/proofs/{id}", s.forCallers(s.proof))
	mux.Handle("GET /v1/decisions", scoped(s, scopes.AuditRead, fromQuery, s.decisions))
	mux.Handle("POST /v1/delegations", s.forAgents(s.delegate))
	mux.Handle("GET /v1/session", s.forAgents(s.session))
	mux.Handle("DELETE /v1/session", s.forAgents(s.endSession))
	mux.Handle("POST /v1/session/token", s.forAgents(s.renew))
	s.mountMemory(mux)
	mux.HandleFunc("GET /openapi.yaml", describeAsYAML)
	mux.HandleFunc("GET /openapi.json", s.describeAsJSON)
}

// Error is a reply that is not a success.
type Error struct {
	Status  int    `json:"-"`
	Code    string `json:"error"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

func badRequest(format string, args ...any) *Error {
	return &Error{http.StatusBadRequest, "invalid_request", fmt.Sprintf(format, args...)}
}

// route answers an authenticated caller with a value to send as JSON.
type route func(r *http.Request, caller app.Caller) (any, error)

// forAgents admits the holders of delegation tokens.
func (s *Server) forAgents(answer route) http.Handler {
	return s.forCallers(func(r *http.Request, caller app.Caller) (any, error) {
		if caller.Key != nil {
			return nil, app.ErrNoDelegation
		}
		return answer(r, caller)
	})
}

// forCallers admits API keys too.
func (s *Server) forCallers(answer route) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var reply any
		caller, err := s.App.Authenticate(r.Context(), r.Header.Get("Authorization"))
		if err == nil {
			r.Body = http.MaxBytesReader(w, r.Body, MaxBodyBytes)
			reply, err = answer(r, caller)
		}
		if err != nil {
			s.Fail(w, r, err)
			return
		}
		Send(w, http.StatusOK, reply)
	})
}

// Send writes a JSON reply.
func Send(w http.ResponseWriter, status int, reply any) {
	encoded, err := json.Marshal(reply, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		status, encoded = http.StatusInternalServerError, []byte(`{"error":"internal","message":"the reply could not be encoded"}`)
	}
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(status)
	_, _ = w.Write(append(encoded, '\n')) // the caller has gone if this fails
}

// Fail writes the reply for an error. What is not the caller's business goes to the log instead.
func (s *Server) Fail(w http.ResponseWriter, r *http.Request, err error) {
	reply := errorReply(err)
	switch {
	case reply.Status == http.StatusUnauthorized:
		challenge := fmt.Sprintf(`Bearer resource_metadata="%s/.well-known/oauth-protected-resource"`, s.App.URL)
		if reply.Code != "missing_auth" {
			challenge += `, error="invalid_token"`
		}
		w.Header().Set("WWW-Authenticate", challenge)
	case reply.Status >= http.StatusInternalServerError && !errors.Is(err, context.Canceled):
		s.App.Log.Error("request failed", "route", r.Pattern, "error", err)
	}
	Send(w, reply.Status, reply)
}

func errorReply(err error) *Error {
	var reply *Error
	var auth *app.AuthError
	var tooLarge *http.MaxBytesError
	var invalid rules.InputError
	switch {
	case errors.As(err, &reply):
		return reply
	case errors.As(err, &auth):
		return &Error{http.StatusUnauthorized, auth.Code, auth.Message}
	case errors.As(err, &tooLarge):
		return &Error{http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("the body is over %d KiB; send less", tooLarge.Limit>>10)}
	case errors.Is(err, memory.ErrInvalidQuery):
		return &Error{http.StatusBadRequest, "invalid_query", err.Error()}
	case errors.As(err, &invalid):
		return badRequest("%v", err)
	case errors.Is(err, grants.ErrFlood):
		return &Error{http.StatusTooManyRequests, "too_many_calls", err.Error()}
	case errors.Is(err, dolt.ErrDiskFull):
		return &Error{http.StatusServiceUnavailable, "unavailable", "the daemon's disk is full, so nothing can be recorded and nothing may run; tell its operator"}
	case errors.Is(err, ledger.ErrUnavailable) || errors.Is(err, review.ErrUnconfirmed):
		return &Error{http.StatusServiceUnavailable, "unavailable", "the daemon cannot reach or write its database, so nothing may run; try again shortly"}
	case errors.Is(err, rules.ErrRefused):
		return &Error{http.StatusForbidden, "forbidden", err.Error()}
	case errors.Is(err, dolt.ErrNotFound) || errors.Is(err, memory.ErrNotFound):
		return &Error{http.StatusNotFound, "not_found", err.Error()}
	case errors.Is(err, grants.ErrKeyReused):
		return &Error{http.StatusConflict, "idempotency_key_reused", err.Error()}
	}
	return &Error{http.StatusInternalServerError, "internal", "the daemon failed, so nothing may run; its log says why"}
}

// decode reads a body strictly. An empty one is an empty object.
func decode(r *http.Request, body any, options ...json.Options) error {
	text, err := readBody(r)
	if err != nil {
		return err
	}
	return decodeText(text, body, options...)
}

func readBody(r *http.Request) ([]byte, error) {
	text, err := io.ReadAll(r.Body)
	var tooLarge *http.MaxBytesError
	var refused *Error
	if err != nil && !errors.As(err, &tooLarge) && !errors.As(err, &refused) {
		return nil, badRequest("the body did not arrive whole: %v", err)
	}
	if text = bytes.TrimPrefix(text, []byte("\ufeff")); len(bytes.TrimSpace(text)) == 0 {
		text = []byte("{}")
	}
	return text, err
}

func decodeText(text []byte, body any, options ...json.Options) error {
	err := json.Unmarshal(text, body, append(options, json.RejectUnknownMembers(true))...)
	var semantic *json.SemanticError
	var syntax *jsontext.SyntacticError
	switch {
	case errors.Is(err, json.ErrUnknownName) && errors.As(err, &semantic):
		return badRequest("unknown field %.80q; check its spelling and letter case", semantic.JSONPointer.LastToken())
	case errors.As(err, &semantic) && semantic.JSONPointer == "":
		return badRequest("the body must be a JSON object")
	case errors.As(err, &semantic) && semantic.Err != nil:
		return badRequest("field %.80q: %.300v", semantic.JSONPointer.LastToken(), semantic.Err)
	case errors.As(err, &semantic):
		return badRequest("field %.80q has the wrong type; it cannot be a %s", semantic.JSONPointer.LastToken(), kindName(semantic.JSONKind))
	case errors.As(err, &syntax):
		return badRequest("the body is not valid JSON at byte %d (%.80q): %v", syntax.ByteOffset, syntax.JSONPointer, syntax.Err)
	case err != nil:
		return badRequest("the body is not valid JSON: %.300v", err)
	}
	return nil
}

func kindName(kind jsontext.Kind) string {
	switch kind {
	case '{':
		return "JSON object"
	case '[':
		return "list"
	}
	return kind.String()
}
