package memory

import (
	"context"
	"fmt"
	"strings"

	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/rules"
)

const (
	// An episode bears on a goal if it matches this much of it.
	leastScore = 0.3
	// oneSource is the most likelihood that one person's agents and keys can give a
	// call. It is less than it takes for a prediction to trouble an approver.
	oneSource = 0.3
	// maxCited bounds the episodes that one line of evidence names.
	maxCited = 3
)

// Advise adds to a prediction the tools that the episodes about its goal name, each on the
// resources named with it. Episodes that tell of trouble suggest nothing.
func (s *Service) Advise(ctx context.Context, team, goal string, prediction *recipes.Prediction) error {
	if strings.TrimSpace(goal) == "" || len(goal) > rules.MaxGoalBytes {
		return nil
	}
	found, err := s.Recall(ctx, Actor{Team: team}, Query{Query: goal, Limit: 20})
	var hints []recipes.Hint
	for _, result := range found.Results {
		if result.Score >= leastScore && !isWarning(&result.Episode) {
			for _, tool := range linked(&result.Episode, ToolKind) {
				hints = append(
					hints,
					recipes.Hint{
						Tool:       tool,
						Resources:  linked(&result.Episode, ResourceKind),
						Source:     result.Author.User,
						Likelihood: oneSource * result.Score,
					},
				)
			}
		}
	}
	prediction.Consider(hints)
	return err
}

// Cite adds to a proposal's evidence the episodes that name its recipe or its tools. It gives
// their ids and authors and not their text, since a proposal is read outside its team.
func (s *Service) Cite(ctx context.Context, proposal *recipes.Proposal) error {
	var tools []string
	for _, step := range proposal.Steps {
		tools = append(tools, step.Tool)
	}
	names := []Name{{Kind: RecipeKind, Name: proposal.Recipe}}
	for _, tool := range rules.NewSet(tools...) {
		names = append(names, Name{Kind: ToolKind, Name: tool})
	}
	_, err := read(ctx, s, proposal.Team, func(t *team) (none struct{}, _ error) {
		// Trouble with a recipe speaks for taking access away, and against giving more.
		good, bad := &proposal.For, &proposal.Against
		if proposal.Kind == recipes.Shrink || proposal.Kind == recipes.Deprecate {
			good, bad = bad, good
		}
		for _, name := range names {
			*good = append(*good, t.citation(name, "mentions", false)...)
			*bad = append(*bad, t.citation(name, "warns of trouble with", true)...)
		}
		return none, nil
	})
	return err
}

// citation returns one line about the warnings, or the other episodes, that link to an entity; or none.
func (t *team) citation(name Name, verb string, warnings bool) []string {
	var cited []string
	count, now := 0, t.resolve(Moment{})
	for i := range t.episodes.having([]string{linkFacet(linkTo(name, t.name).ID)}) {
		if e := t.episodes.items[i]; standsAt(e, now) && isWarning(e) == warnings {
			count++
			if count <= maxCited {
				cited = append(cited, fmt.Sprintf("%s (%s)", e.ID, e.Author))
			}
		}
	}
	if count > maxCited {
		cited = append(cited, fmt.Sprintf("and %d more", count-maxCited))
	} else if count == 0 {
		return nil
	}
	return []string{fmt.Sprintf("The team's memory, which is unreviewed, %s %s: %s.", verb, name.Name, strings.Join(cited, ", "))}
}
