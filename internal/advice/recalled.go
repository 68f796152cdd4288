package advice

import (
	"context"

	"github.com/scopememory/scopememory/internal/advice/memory"
	"github.com/scopememory/scopememory/internal/core/authority"
	"github.com/scopememory/scopememory/internal/core/grants"
)

// NoteRecalled marks a session that is about to be given a reply from its team's memory. Any agent
// of the team may have written that, so it is untrusted text. If this fails, the reply must be withheld.
func NoteRecalled(ctx context.Context, sessions *grants.Service, caller authority.Caller, reply any) error {
	episode, isEpisode := reply.(memory.Episode)
	isOwn := isEpisode && episode.Author.Session == caller.Session
	if caller.Key != nil || isOwn { // a key has no session
		return nil
	}
	return sessions.NoteUntrusted(ctx, caller.Session, "team memory", reply)
}
