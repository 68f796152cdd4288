package rules_test

import (
	"slices"
	"testing"

	"github.com/scopememory/scopememory/rules"
)

func TestCircumstancesReachTheBuiltInRules(t *testing.T) {
	for want, cases := range map[rules.Outcome][]rules.Circumstances{
		rules.AutoApprove: {{}, {Access: rules.Write}},
		rules.Escalate: {
			{NoStep: true}, {Risk: rules.High}, {OtherTeams: true}, {Unowned: true}, {Restricted: true}, {Access: rules.Write, External: true},
		},
		rules.Deny: {
			{OutsideTeam: true}, {LacksCapability: true}, {AgentDisabled: true}, {LacksScope: true}, {Foreign: true},
			{Access: rules.Admin}, {Access: rules.Write, External: true, NoStep: true},
		},
	} {
		for _, c := range cases {
			c.Trust = rules.FullTrust
			if got := c.Outcome(); got != want {
				t.Errorf("%+v: got %s, want %s", c, got, want)
			}
		}
	}
	if got := rules.TrustLevels(); !slices.Equal(got, []int{50, 80}) {
		t.Errorf("the levels of trust are %v", got)
	}
}
