package api

import (
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/client"
	"github.com/scopememory/scopememory/internal/core/authority"
	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/rules"
)

const (
	maxIdempotencyKey = 256
	maxWait           = 5 * time.Minute
)

func requestReply(request *rules.Request) *client.RequestReply {
	if request == nil {
		return nil
	}
	return &client.RequestReply{
		ID:      request.ID,
		Branch:  request.Branch(),
		Status:  request.Status,
		Reason:  request.Answer,
		Expires: request.Expires,
	}
}

func (s *Server) preflight(r *http.Request, caller authority.Caller) (any, error) {
	if err := decode(r, &struct{}{}); err != nil {
		return nil, err
	}
	plan, err := s.Authority.Grants.Preflight(r.Context(), caller.Session)
	reply := client.PreflightReply{Recipe: plan.Recipe, Request: requestReply(plan.Request)}
	for _, step := range plan.Steps {
		reply.Steps = append(reply.Steps, client.PlannedStep(step))
	}
	return reply, err
}

func (s *Server) authorize(r *http.Request, caller authority.Caller) (any, error) {
	body, err := readAuthorizeBody(r)
	if err != nil {
		return nil, err
	}
	result, err := s.authorizeAndHold(r,
		caller.Session,
		grants.Attempt{Tool: body.Tool, Arguments: body.Arguments, IdempotencyKey: body.IdempotencyKey},
	)
	if err != nil {
		return nil, err
	}
	return authorizeReply(result), nil
}

func authorizeReply(result *grants.Result) client.AuthorizeReply {
	reply := client.AuthorizeReply{
		Decision:    result.Outcome,
		Reasons:     result.Reasons,
		Message:     result.Message(),
		Proof:       result.Proof,
		ContextPath: result.ContextPath(),
		Commit:      result.Snapshot.Commit,
		Repair:      result.Fault,
		Request:     requestReply(result.Request),
		Repeated:    result.Repeated,
	}
	if result.Outcome.Runs() {
		reply.Grant = &result.Use
	}
	return reply
}

// readAuthorizeBody lets a repeated key inside the arguments through, since that
// is for the policy to refuse, with a proof. One in the body itself is an error.
func readAuthorizeBody(r *http.Request) (body client.AuthorizeBody, err error) {
	text, err := readBody(r)
	if err == nil {
		err = decodeText(text, &body, jsontext.AllowDuplicateNames(true))
	}
	switch {
	case err != nil:
		return body, err
	case body.Tool == "" || len(body.Tool) > rules.MaxToolIDBytes:
		return body, badRequest(`field "tool" must be a tool's id, like linear.create_issue, of at most %d bytes`, rules.MaxToolIDBytes)
	case len(body.IdempotencyKey) > maxIdempotencyKey:
		return body, badRequest(`field "idempotency_key" holds at most %d bytes`, maxIdempotencyKey)
	}
	if name := repeatedName(text); name != "" {
		return body, badRequest("field %q is repeated; give it once", name)
	}
	return body, nil
}

// request returns a request's state. With ?wait=30s it first waits that long for an answer.
func (s *Server) request(r *http.Request, caller authority.Caller) (any, error) {
	var wait rules.Duration
	if text := r.URL.Query().Get("wait"); text != "" {
		if err := wait.UnmarshalText([]byte(text)); err != nil {
			return nil, badRequest("wait: %.200v", err)
		}
	}
	request, err := s.Authority.Grants.Wait(r.Context(), caller.Session, r.PathValue("id"), min(time.Duration(wait), maxWait))
	return requestReply(&request), err
}
