package api

import (
	"context"
	"net/http"
	"time"

	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/internal/core/holding"
	"github.com/scopememory/scopememory/rules"
)

// holdDeadline returns until when a caller lets its call be held, by ?hold=45s. By default it is not held.
func holdDeadline(r *http.Request) (time.Time, error) {
	var hold rules.Duration
	if text := r.URL.Query().Get("hold"); text != "" {
		if err := hold.UnmarshalText([]byte(text)); err != nil {
			return time.Time{}, badRequest("hold: %.200v", err)
		}
	}
	return time.Now().Add(min(time.Duration(hold), holding.Limit)), nil
}

// decideAndHold runs decide, and runs it again if a person approves the call while it is held.
func (s *Server) decideAndHold(r *http.Request, decide func(context.Context) (*grants.Result, error)) (*grants.Result, error) {
	deadline, err := holdDeadline(r)
	if err != nil {
		return nil, err
	}
	for {
		result, err := decide(r.Context())
		if err != nil {
			return nil, err
		}
		decideAgain := s.Authority.Holder.Hold(r.Context(), result, deadline)
		if !decideAgain {
			return result, nil
		}
	}
}

// authorizeAndHold is decideAndHold for a call that the caller makes itself.
func (s *Server) authorizeAndHold(r *http.Request, session string, attempt grants.Attempt) (*grants.Result, error) {
	return s.decideAndHold(r, func(ctx context.Context) (*grants.Result, error) {
		result, err := s.Authority.Grants.Authorize(ctx, session, attempt)
		return &result, err
	})
}
