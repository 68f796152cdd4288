package workload

import (
	"strconv"
	"time"

	"github.com/scopememory/scopememory/rules"
)

// A session's charges may add up to ChargeLimit. It asks a person after UpdateLimit updates.
const (
	ChargeLimit = 30_000
	UpdateLimit = 12
)

// addLimits bounds what one session does. No session outlasts their window.
func (w *Workload) addLimits() {
	const day = rules.Duration(24 * time.Hour)
	w.Policy.Limits["charges"] = rules.Limit{
		Tools: rules.Set{"*.charge_*"}, Per: rules.PerSession, Window: day,
		Sum: "amount", Max: rules.JSON(strconv.Itoa(ChargeLimit)), Then: rules.ThenDeny,
	}
	w.Policy.Limits["updates"] = rules.Limit{
		Tools: rules.Set{"*.update_*"}, Per: rules.PerSession, Window: day,
		Max: rules.JSON(strconv.Itoa(UpdateLimit)), Then: rules.ThenAsk,
	}
}

// addStandingRecipes lets every session of a team read its shared folder, with any tool that reads files.
func (w *Workload) addStandingRecipes() {
	for i := range w.teams {
		t := &w.teams[i]
		t.shared = "file:/" + t.name + "/shared/**"
		for _, tool := range t.tools {
			if styles[tool.style].kind == "file" && tool.Access == rules.Read && len(tool.Resources) > 0 {
				t.readers = append(t.readers, tool)
			}
		}
		w.Policy.Resources[t.shared] = rules.Resource{Team: t.name}
		w.Policy.Recipes[t.name+"-everyday"] = rules.Recipe{
			Team: t.name, Standing: true, Credentials: rules.Set{tokenClass},
			Steps: []rules.Step{{
				Tool: "*.get_*", Access: rules.Read, Resources: rules.Set{t.shared},
				Approval: rules.Auto, TTL: rules.Duration(time.Hour), Calls: 1000,
			}},
		}
	}
}
