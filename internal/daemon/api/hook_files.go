package api

import (
	"context"

	"github.com/scopememory/scopememory/client"
	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/rules/protected"
)

// opensFile tells the hook whether policy opens a protected file to a session, as it would at the gateway.
func (s *Server) opensFile(ctx context.Context, session string, asked *client.HookFile) (answer client.HookAnswer, err error) {
	file := protected.File{Kind: protected.Kind(asked.Kind), Names: asked.Names}
	err = s.Authority.Grants.View(ctx, session, func(current *grants.SessionState) error {
		teams := current.Policy.Users[current.Session.User].Teams
		answer.Opened = !current.Policy.MaySign(asked.PublicKey) && current.OpensFileTo(teams, file)
		return nil
	})
	return answer, err
}
