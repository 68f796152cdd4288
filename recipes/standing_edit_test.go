package recipes_test

import (
	"testing"

	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/rules"
)

func TestAStandingStepTakesNoLabelAway(t *testing.T) {
	const folder = "file:/home/ann/shop/**"
	for above, wantOwner := range map[rules.Resource]bool{
		{Team: "shop"}:                   true,
		{Team: "shop", Restricted: true}: false,
		{Team: "shop", Private: true}:    false,
		{Team: "data"}:                   false,
	} {
		policy := (&rules.Policy{}).Clone()
		policy.Resources["file:/**/*.sql"] = above
		recipes.AddStanding(policy, "shop", "always", "", []rules.Step{{Tool: "files.read", Resources: rules.Set{folder}}})
		if _, hasOwner := policy.Resources[folder]; hasOwner != wantOwner {
			t.Errorf("below %+v, the folder got an entry: %v", above, hasOwner)
		}
	}
}
