package review

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/scopememory/scopememory/rules"
)

// Reach is how far an approval of a request goes. The zero value gives what was asked.
type Reach string

// The reaches.
const (
	// Once gives one call for each grant.
	Once Reach = "once"
	// ForSession gives the same tool and resources until the session ends. Switches stay as they were shown.
	ForSession Reach = "session"
	// Always is ForSession, for an approver who also proposes a standing step: see [Gate.ProposeStanding].
	Always Reach = "always"
)

// SessionCalls is the budget of a grant for the rest of a session.
const SessionCalls = 10_000

// widenedEvent holds the grants that an approver made larger than was asked. Only those may go beyond a request.
const widenedEvent = "widened"

func (g *Gate) widenedGrants(ctx context.Context, branch string) (grants []rules.Grant, err error) {
	records, err := g.Store.Records(ctx, branchSubject(branch))
	for _, record := range records {
		if record.Kind() == widenedEvent {
			var given []rules.Grant
			err = errors.Join(err, record.Event.Decode(&given))
			grants = append(grants, given...)
		}
	}
	return grants, err
}

func (ruling *Ruling) widens() bool { return ruling.Reach == ForSession || ruling.Reach == Always }

func (ruling *Ruling) checkReach() error {
	switch {
	case !ruling.widens() && ruling.Reach != Once && ruling.Reach != "":
		return rules.Invalidf("%.40q is no reach; approve for once, session or always", ruling.Reach)
	case ruling.Resource != "" && !ruling.widens():
		return rules.Invalidf("a wider resource goes with a wider reach; approve for session or always")
	}
	return nil
}

// reached returns the grants that a user's ruling gives, from those of a request that it picks.
func (ruling *Ruling) reached(r *Review, picked []rules.Grant, user string) ([]rules.Grant, error) {
	given := slices.Clone(picked)
	for i := range given {
		grant := &given[i]
		if ruling.widens() {
			if err := ruling.extend(r, grant, user); err != nil {
				return nil, err
			}
		}
		if ruling.Reach == Once {
			grant.Calls = 1
		}
		ruling.limit(grant)
	}
	return given, nil
}

// limit lowers a grant's limits to the ruling's.
func (ruling *Ruling) limit(grant *rules.Grant) {
	if ruling.Calls > 0 {
		grant.Calls = min(grant.Calls, ruling.Calls)
	}
	if ruling.TTL > 0 {
		grant.TTL = min(grant.TTL, ruling.TTL)
	}
}

// extend makes a grant last for the session, and cover the ruling's resource.
func (ruling *Ruling) extend(r *Review, grant *rules.Grant, user string) error {
	if r.Main.Policy.Tools[grant.Tool].Risk == rules.High {
		return rules.Refusef("%s is a high-risk tool, so a person answers each of its calls; approve this one once", grant.Tool)
	}
	if err := holdSwitches(r, grant); err != nil {
		return err
	}
	grant.Arguments, grant.ForSession, grant.Calls = rules.Digest{}, true, max(grant.Calls, SessionCalls)
	grant.TTL = rules.Duration(time.Duration(grant.Expires-r.Request.Opened) * time.Millisecond)
	if ruling.Resource == "" {
		return nil
	}
	owners, err := checkWider(r.Main.Engine, grant, ruling.Resource, user)
	if err != nil {
		return err
	}
	if len(owners) == 0 && ruling.Reach == Always {
		return nil // its owner comes with the proposal
	}
	if len(owners) == 0 {
		return rules.Refusef("no team owns %s, so no approver can give it; approve for always, which proposes an owner", ruling.Resource)
	}
	grant.Resources = rules.NewSet(slices.Concat(grant.Resources, rules.Set{ruling.Resource})...)
	grant.Teams = rules.NewSet(slices.Concat(grant.Teams, owners)...)
	return nil
}

// holdSwitches limits an exact grant's switches to the values that its call gave them. Any other grant was shown with them free.
func holdSwitches(r *Review, grant *rules.Grant) error {
	if !grant.Exact() {
		return nil
	}
	call := r.Main.Read(grant.Tool, r.Arguments[grant.ID], nil)
	held, err := r.Main.HoldSwitches(&call)
	if err != nil {
		return rules.Refusef("%w; approve it once", err)
	}
	grant.Limits, err = overlay(grant.Limits, held)
	return err
}

// overlay returns the limits of both, with the second's where both limit an argument.
func overlay(first, second rules.JSON) (rules.JSON, error) {
	if first == "" || second == "" {
		return first + second, nil
	}
	var under, over map[string]jsontext.Value
	if err := errors.Join(json.Unmarshal([]byte(first), &under), json.Unmarshal([]byte(second), &over)); err != nil {
		return "", err
	}
	maps.Copy(under, over)
	both, err := json.Marshal(under)
	if err != nil {
		return "", err
	}
	return rules.CanonicalJSON(both)
}

// checkWider refuses a pattern that does not hold what a grant asks for, or that is another team's. It returns its owners.
func checkWider(main *rules.Engine, grant *rules.Grant, pattern, user string) (owners rules.Set, err error) {
	policy := main.Policy
	if !policy.MayName(grant.Tool, pattern) {
		return nil, rules.Invalidf("%.200q is not a resource of %s; write a pattern like file:/srv/shop/**", pattern, grant.Tool)
	}
	holds := func(asked string) bool {
		return rules.MatchGlob(policy.Fold(pattern), policy.Fold(rules.UnquoteGlob(asked)))
	}
	if !slices.ContainsFunc(grant.Resources, holds) {
		return nil, rules.Refusef("%s does not hold what %s asks for; name a folder or a repository around it", pattern, grant.ID)
	}
	owners = main.Locate(pattern).Teams
	for _, team := range owners {
		if !policy.MayApprove(user, team, grant) {
			return nil, rules.Refusef("%s belongs to team %s, for which %s cannot answer", pattern, team, user)
		}
	}
	return owners, nil
}

// widerPatterns returns the folder of a request's files, and then the entries that describe its resources.
func widerPatterns(main *rules.Engine, grants []rules.Grant) (patterns []string) {
	if len(grants) == 0 || main.Policy.Tools[grants[0].Tool].Risk == rules.High {
		return nil
	}
	asked := grants[0].Resources
	if folder := main.Policy.FolderOf(asked); folder != "" {
		patterns = append(patterns, folder+"/**")
	}
	for _, resource := range asked {
		target := main.Locate(rules.UnquoteGlob(resource))
		if rules.IsGlob(target.Entry) && !target.Restricted && !target.External && !slices.Contains(patterns, target.Entry) {
			patterns = append(patterns, target.Entry)
		}
	}
	return slices.DeleteFunc(patterns, asked.Has)
}
