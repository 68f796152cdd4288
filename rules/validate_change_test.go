package rules_test

import (
	"fmt"
	"maps"
	"testing"

	"github.com/scopememory/scopememory/examples"
	"github.com/scopememory/scopememory/rules"
)

// with returns a copy of a map with one entry set.
func with[V any](entries map[string]V, name string, entry V) map[string]V {
	changed := map[string]V{}
	maps.Copy(changed, entries)
	changed[name] = entry
	return changed
}

func TestValidatingAChangeMissesNothing(t *testing.T) {
	valid := examples.Policy()
	valid.Resources["widget:a"], valid.Resources["widget:A"] = rules.Resource{}, rules.Resource{}
	if _, err := rules.Validate(valid, nil); err != nil {
		t.Fatal(err)
	}
	for name, edit := range map[string]func(*rules.Policy){
		"users":     func(p *rules.Policy) { p.Users = with(p.Users, "x", rules.User{Teams: rules.Set{"none"}}) },
		"resources": func(p *rules.Policy) { p.Resources = with(p.Resources, "widget:b", rules.Resource{Team: "none"}) },
		"kinds":     func(p *rules.Policy) { p.Kinds = with(p.Kinds, "widget", rules.Kind{IgnoreCase: true}) },
		"teams":     func(p *rules.Policy) { p.Teams = maps.Clone(p.Teams); delete(p.Teams, "finance") },
		"tools": func(p *rules.Policy) {
			p.Tools = with(p.Tools, "linear.x", rules.Tool{Scope: "linear:read", Access: rules.Read, Risk: rules.Low, Resources: rules.Set{"Widget:{id}"}})
		},
	} {
		changed := *valid
		edit(&changed)
		_, want := rules.Validate(&changed, nil)
		if _, got := rules.ValidateChange(&changed, nil, valid); want == nil || fmt.Sprint(got) != want.Error() {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}
