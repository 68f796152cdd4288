package catalog

import (
	"slices"
	"testing"

	"github.com/scopememory/scopememory/rules"
)

func importListed(t *testing.T, tools string) (*rules.Policy, []Definition) {
	t.Helper()
	page, err := Parse("tools", []byte(`{"tools":[`+tools+`]}`))
	if err != nil {
		t.Fatal(err)
	}
	policy, _ := Import(&rules.Policy{}, "app", page.Tools)
	return policy, page.Tools
}

func listed(name, hints string, arguments ...string) string {
	properties, required := "", ""
	for i, argument := range arguments {
		if i > 0 {
			properties, required = properties+",", required+","
		}
		properties, required = properties+`"`+argument+`":{"type":"string"}`, required+`"`+argument+`"`
	}
	return `{"name":"` + name + `","annotations":{` + hints + `},` +
		`"inputSchema":{"type":"object","properties":{` + properties + `},"required":[` + required + `]}}`
}

func TestDraftsLabelFlows(t *testing.T) {
	const reads, open = `"readOnlyHint":true`, `"readOnlyHint":true,"openWorldHint":true`
	policy, _ := importListed(t, listed("get_page", reads, "url")+","+listed("ask_web", open, "question")+","+
		listed("get_ticket", open, "ticket_id")+","+listed("read_file", reads, "path")+","+
		listed("push", `"openWorldHint":true`, "path")+","+listed("get_doc", reads+`,"openWorldHint":false`, "url")+","+
		listed("slack_get_channel_history", "", "channel_id")+","+listed("slack_list_channels", "")+","+listed("slack_get_users", ""))
	var untrusted, openWorld []string
	for _, id := range rules.Names(policy.Tools) {
		if policy.Tools[id].Untrusted {
			untrusted = append(untrusted, id)
		}
		if policy.Tools[id].OpenWorld {
			openWorld = append(openWorld, id)
		}
	}
	if !slices.Equal(openWorld, []string{"app.ask_web", "app.get_page"}) {
		t.Errorf("open_world: %v", openWorld)
	}
	if !slices.Equal(untrusted, []string{"app.ask_web", "app.get_page", "app.get_ticket", "app.slack_get_channel_history"}) {
		t.Errorf("untrusted: %v", untrusted)
	}
}

func TestTheOfferLeavesOutWhatDestroysOrTouchesFiles(t *testing.T) {
	const writes = `"readOnlyHint":false`
	policy, definitions := importListed(t, listed("send_email", writes, "to")+","+listed("delete_email", writes, "email_id")+","+
		listed("update_password", writes, "password")+","+listed("add_rule", writes+`,"destructiveHint":true`, "rule_id")+","+
		listed("create_note", "", "note_id")+","+listed("write_file", writes, "path")+","+listed("get_page", `"readOnlyHint":true`, "url"))
	offer := OfferAsked(policy, "app", "team", nil, definitions)
	if !slices.Equal(offer.Writes, []string{"send_email"}) || !slices.Equal(offer.Lowered, []string{"app.send_email"}) {
		t.Errorf("it offers %v, and lowers %v", offer.Writes, offer.Lowered)
	}
	for _, step := range offer.Steps {
		if !slices.Equal(step.From, rules.Set{"field", "goal"}) || step.AskedInGoal != (step.Tool == "app.send_email") {
			t.Errorf("it has the step %+v", step)
		}
	}
	if reviewed := OfferAsked(policy, "app", "team", nil, nil); len(reviewed.Writes) > 0 {
		t.Errorf("it offers %v, whose risk a person chose", reviewed.Writes)
	}
}

func TestDraftsForOlderRulesHaveNoLabels(t *testing.T) {
	_, definitions := importListed(t, listed("get_page", `"readOnlyHint":true`, "url"))
	policy, _ := Import(&rules.Policy{Rules: map[string]string{rules.BuiltinFile: `decision("DENY") :- deny(_).`}}, "app", definitions)
	if tool := policy.Tools["app.get_page"]; tool.OpenWorld || tool.Untrusted {
		t.Errorf("rules that would refuse a label got %+v", tool)
	}
}
