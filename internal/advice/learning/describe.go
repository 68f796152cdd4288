package learning

import (
	"context"
	"fmt"
	"strings"

	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/rules"
)

// describe rewords the new recipes that are about to be proposed. Their branches keep the
// learner's own names, by which a later run knows them. The first failure ends it, with a note.
func (l *Learner) describe(ctx context.Context, policy *rules.Policy, placed []Placed) (notes []string) {
	if l.Describe == nil {
		return nil
	}
	taken := map[string]bool{}
	for name := range policy.Recipes {
		taken[strings.ToLower(name)] = true
	}
	for i := range placed {
		taken[strings.ToLower(placed[i].Recipe)] = true
	}
	for i := range placed {
		p := &placed[i]
		if p.Kind != recipes.New || p.Status != Drafted {
			continue
		}
		name, summary, err := l.Describe(ctx, &p.Proposal)
		if err != nil {
			return []string{fmt.Sprintf("The judge did not word %s, or any recipe after it: %v.", p.Recipe, err)}
		}
		p.Description = summary
		if !taken[name] {
			p.Recipe, taken[name] = name, true
		}
		p.Against = append(p.Against, "A language model worded the name and the description. Go by the steps.")
	}
	return nil
}
