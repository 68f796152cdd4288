package memory

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/scopememory/scopememory/rules"
)

// maxSources bounds the episodes behind a playbook; the newest are taken.
const maxSources = 500

// playbookID is the same for exactly the same context.
func (s *Service) playbookID(team string, where *Context) (string, error) {
	c := checker{repo: s.repo}
	c.context(where)
	if c.err == nil && *where == (Context{}) {
		return "", fmt.Errorf("%w: give at least one of branch, file and sessionId", ErrInvalidQuery)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q", team, partsOf(*where)))
	return fmt.Sprintf("%s%x", playbookPrefix, sum[:12]), c.err
}

// sources returns the newest episodes that match every part of a context that is set, and their ids.
func (t *team) sources(where Context) (episodes []Episode, ids []string) {
	now := t.resolve(Moment{})
	for i := range t.episodes.having(facetsOf(where)) {
		if episode := t.episodes.items[i]; standsAt(episode, now) {
			episodes, ids = append(episodes, *episode), append(ids, episode.ID)
			if len(ids) == maxSources {
				break
			}
		}
	}
	return episodes, ids
}

// Regenerate builds the playbook of a context from its episodes and their recipes.
func (s *Service) Regenerate(ctx context.Context, actor Actor, where Context) (PlaybookView, error) {
	id, err := s.playbookID(actor.Team, &where)
	if err != nil {
		return PlaybookView{}, err
	}
	main, err := s.repo.Main(ctx)
	if err != nil {
		return PlaybookView{}, err
	}
	playbook := Playbook{Context: where}
	episodes, err := read(ctx, s, actor.Team, func(t *team) (episodes []Episode, _ error) {
		episodes, playbook.Episodes = t.sources(where)
		return episodes, nil
	})
	if err != nil {
		return PlaybookView{}, err
	}
	brief(&playbook, main.Policy, actor.Team, episodes, s.repo.RecipeOf(ctx, actor.Team, where.SessionID))
	err = s.record(ctx, actor, func(now rules.Time) event {
		playbook.Stamp = actor.stamp(id, now)
		return event{Playbook: &playbook}
	})
	if err != nil {
		return PlaybookView{}, err
	}
	return s.Playbook(ctx, actor, id)
}

func (t *team) replacePlaybook(p *Playbook) {
	if old := t.playbooks[p.ID]; old != nil {
		p.Version, p.Notes = old.Version, old.Notes
		if p.Notes != "" {
			p.EditedBy = old.EditedBy
		}
	}
	p.Version++
	t.playbooks[p.ID] = p
}

// Playbook returns the playbook with an id.
func (s *Service) Playbook(ctx context.Context, actor Actor, id string) (PlaybookView, error) {
	return read(ctx, s, actor.Team, func(t *team) (PlaybookView, error) {
		playbook := t.playbooks[id]
		if playbook == nil {
			return PlaybookView{}, fmt.Errorf(
				"playbook: %w; lookup needs exactly the branch, file and sessionId that it was regenerated with",
				ErrNotFound,
			)
		}
		_, current := t.sources(playbook.Context)
		return PlaybookView{Notice: Notice, Playbook: *playbook, Stale: !slices.Equal(current, playbook.Episodes)}, nil
	})
}

// FindPlaybook returns the playbook of exactly this context.
func (s *Service) FindPlaybook(ctx context.Context, actor Actor, where Context) (PlaybookView, error) {
	id, err := s.playbookID(actor.Team, &where)
	if err != nil {
		return PlaybookView{}, err
	}
	return s.Playbook(ctx, actor, id)
}

// edit is stored as a change and not as its result, so that it cannot undo another daemon's.
type edit struct {
	Stamp
	PlaybookEdit
}

// EditPlaybook changes a playbook by hand.
func (s *Service) EditPlaybook(ctx context.Context, actor Actor, id string, in PlaybookEdit) (PlaybookView, error) {
	if _, err := s.Playbook(ctx, actor, id); err != nil {
		return PlaybookView{}, err
	}
	c := checker{repo: s.repo}
	in.Content, in.Text = cmp.Or(in.Content, in.Text), nil
	c.require(in.Content != nil || in.Notes != nil, `give the new "content", "notes" or both`)
	if in.Content != nil {
		c.text("content", in.Content, maxPlaybookBytes)
	}
	if in.Notes != nil {
		c.text("notes", in.Notes, maxTextBytes)
	}
	if c.err != nil {
		return PlaybookView{}, c.err
	}
	if err := s.record(ctx, actor, func(now rules.Time) event { return event{Edit: &edit{actor.stamp(id, now), in}} }); err != nil {
		return PlaybookView{}, err
	}
	return s.Playbook(ctx, actor, id)
}

func (t *team) editPlaybook(e *edit) {
	if p := t.playbooks[e.ID]; p != nil {
		p.Content, p.Notes = *cmp.Or(e.Content, &p.Content), *cmp.Or(e.Notes, &p.Notes)
		p.Version, p.EditedBy = p.Version+1, &e.Author
	}
}
