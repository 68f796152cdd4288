package recall

import (
	"context"

	"github.com/scopememory/scopememory/internal/advice"
	"github.com/scopememory/scopememory/internal/core/authority"
	"github.com/scopememory/scopememory/internal/core/grants"
	"github.com/scopememory/scopememory/internal/mcp/gateway"
	"github.com/scopememory/scopememory/rules"
)

// AsUntrusted returns memory tools whose replies mark the session that gets them: see [advice.NoteRecalled].
func AsUntrusted(sessions *grants.Service, tools []gateway.Builtin) (marking []gateway.Builtin) {
	for _, tool := range tools {
		run := tool.Run
		tool.Run = func(ctx context.Context, session *rules.Session, arguments []byte) (any, error) {
			reply, err := run(ctx, session, arguments)
			if err != nil {
				return nil, err
			}
			return reply, advice.NoteRecalled(ctx, sessions, authority.Caller{Session: session.ID}, reply)
		}
		marking = append(marking, tool)
	}
	return marking
}
