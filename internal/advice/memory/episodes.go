package memory

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode"

	"github.com/scopememory/scopememory/rules"
)

// Remember stores an episode. An agent's belongs to its own session, unless it names another.
func (s *Service) Remember(ctx context.Context, actor Actor, in NewEpisode) (episode Episode, err error) {
	if err := s.checkEpisode(&in); err != nil {
		return episode, err
	}
	main, err := s.repo.Main(ctx)
	if err != nil {
		return episode, err
	}
	in.Kind, in.SessionID = cmp.Or(in.Kind, Note), cmp.Or(in.SessionID, rules.RootOf(actor.Session))
	episode.Observation = in.Observation
	for _, name := range append(in.Entities, namedIn(main.Engine, actor.Team, in.Text)...) {
		if link := linkTo(name, actor.Team); len(episode.Links) < maxLinks && !slices.Contains(episode.Links, link) {
			episode.Links = append(episode.Links, link)
		}
	}
	id := newID(episodePrefix)
	err = s.record(ctx, actor, func(now rules.Time) event {
		episode.Stamp = actor.stamp(id, now)
		return event{Episode: &episode}
	})
	return episode, err
}

func (s *Service) checkEpisode(in *NewEpisode) error {
	c := checker{repo: s.repo}
	c.text("text", &in.Text, maxTextBytes)
	c.present("text", in.Text)
	c.kind(&in.Kind)
	oneOf(&c, "outcome", &in.Outcome, "completed", "partial", "failed")
	c.context(&in.Context)
	c.line("source", &in.Source)
	c.metadata(&in.Metadata)
	c.require(
		len(in.Tags) <= maxListed && len(in.Entities) <= maxListed,
		`fields "tags" and "entities" each hold at most %d items`,
		maxListed,
	)
	for i := 0; c.err == nil && i < len(in.Tags); i++ {
		c.line("tags", &in.Tags[i])
	}
	for i := 0; c.err == nil && i < len(in.Entities); i++ {
		c.name(&in.Entities[i])
	}
	return c.err
}

// namedIn returns the tools, resources and recipes whose ids are words of a text. It
// tells nothing of other teams: their recipes are plain words, and their resources
// are treated as those that the policy does not list.
func namedIn(engine *rules.Engine, team, text string) (names []Name) {
	policy := engine.Policy
	var kinds rules.Set
	for word := range strings.FieldsFuncSeq(text, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("\"`“”‘’()[]{}<>,;", r) }) {
		word = strings.TrimLeft(strings.TrimRight(strings.TrimSuffix(word, "'s"), ".:!?'*"), "'*")
		tool, recipe := spelledIn(policy.Tools, word), spelledIn(policy.Recipes, word)
		kind, _, isID := strings.Cut(word, ":")
		switch {
		case tool != "":
			names = append(names, Name{Kind: ToolKind, Name: tool})
		case recipe != "" && policy.Recipes[recipe].Team == team:
			names = append(names, Name{Kind: RecipeKind, Name: recipe})
		case isID && len(word) <= maxNameBytes && !strings.ContainsFunc(word, unicode.IsControl):
			if kinds == nil {
				kinds = resourceKinds(policy)
			}
			if target := engine.Locate(word); target.Teams.Has(team) {
				names = append(names, Name{Kind: ResourceKind, Name: target.Name()})
			} else if kinds.Has(kind) {
				names = append(names, Name{Kind: ResourceKind, Name: target.ID})
			}
		}
	}
	return names
}

// spelledIn returns the key that a word is, as it stands or in lower case, or "".
func spelledIn[Entry any](entries map[string]Entry, word string) string {
	for _, spelling := range []string{word, strings.ToLower(word)} {
		if _, found := entries[spelling]; found {
			return spelling
		}
	}
	return ""
}

// resourceKinds returns the kinds of resource that the policy's tools act on. It is never nil.
func resourceKinds(policy *rules.Policy) rules.Set {
	kinds := rules.Set{}
	for _, tool := range policy.Tools {
		for _, template := range tool.Resources {
			if kind := rules.KindOf(template); !kinds.Has(kind) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

// Episode returns an episode, also one that was withdrawn.
func (s *Service) Episode(ctx context.Context, actor Actor, id string) (Episode, error) {
	return read(ctx, s, actor.Team, func(t *team) (Episode, error) {
		if episode := t.episodes.byID[id]; episode != nil {
			return *episode, nil
		}
		return Episode{}, notFound("episode", id)
	})
}

// Withdraw takes an episode out of recall, predictions and new playbooks. It can still be read by its id.
func (s *Service) Withdraw(ctx context.Context, actor Actor, in Invalidation) (Episode, error) {
	episode, err := s.Episode(ctx, actor, in.ID)
	if err != nil || episode.Invalidated != nil {
		return episode, err
	}
	if err := s.end(ctx, actor, in, 0); err != nil {
		return Episode{}, err
	}
	return s.Episode(ctx, actor, in.ID)
}
