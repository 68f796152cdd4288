package widening

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/scopememory/scopememory/internal/base/suggest"
	"github.com/scopememory/scopememory/replay/internal/policydiff"
	"github.com/scopememory/scopememory/replay/widening/internal/glob"
	"github.com/scopememory/scopememory/rules"
)

// maxAccessRows bounds an answer. Past it, the report asks for a narrower question.
const maxAccessRows = 5000

// AccessQuery asks who can do what. Each field that is set narrows it.
type AccessQuery struct {
	// Resource is an id or a glob.
	Resource string `json:"resource,omitzero"`
	Agent    string `json:"agent,omitzero"`
	User     string `json:"user,omitzero"`
	Team     string `json:"team,omitzero"`
	Tool     string `json:"tool,omitzero"`
}

// AccessReport lists the calls that run, or can be approved, at one commit. All others are refused.
type AccessReport struct {
	Commit string `json:"commit"`
	// At is the time by which recipes and grants expire.
	At rules.Time `json:"at"`
	// Resource is what the policy says about the one id that was asked for.
	Resource *rules.Target `json:"resource,omitzero"`
	Access   []AccessRow   `json:"access"`
	// Memory is left out of an answer about a resource or a tool.
	Memory []MemoryRow `json:"memory,omitzero"`
	// Grants are the approved grants of sessions that have not expired.
	Grants []rules.Grant `json:"grants"`
	// Incomplete says why there may be more.
	Incomplete string `json:"incomplete,omitzero"`
}

// AccessRow says that each of some agents, for each of some users, can call a tool on some resources.
type AccessRow struct {
	Approval rules.Approval `json:"approval"`
	Team     string         `json:"team"`
	// Recipe is empty for what any session of the team may ask for.
	Recipe    string     `json:"recipe,omitzero"`
	Tool      string     `json:"tool"`
	Resources []Holdings `json:"resources"`
	Users     rules.Set  `json:"users"`
	Agents    rules.Set  `json:"agents"`
	// Limits are those of the step, or of the grant that a person is asked for.
	Limits GrantLimits `json:"limits"`
	// Conditions are what else such a call must meet.
	Conditions rules.Set `json:"conditions,omitzero"`
}

// Holdings is the ids under a pattern that have the same owners and flags.
type Holdings struct {
	Pattern    string    `json:"pattern"`
	Teams      rules.Set `json:"teams"`
	Restricted bool      `json:"restricted,omitzero"`
	External   bool      `json:"external,omitzero"`
	// Example is one of them.
	Example string `json:"example"`
}

// Ownership says in a few words who owns the holdings, and how they are flagged.
func (h *Holdings) Ownership() string {
	return cmp.Or(strings.Join(h.Teams, "+"), "no owner") + either(h.Restricted, " restricted", "") + either(h.External, " external", "")
}

// Access answers a query by deciding one call of each class, in a session that starts at now.
func Access(snapshot *rules.Snapshot, query AccessQuery, now rules.Time) (*AccessReport, error) {
	if err := query.check(snapshot.Policy); err != nil {
		return nil, err
	}
	s := &accessSearch{
		checker: newChecker(&differ{before: snapshot, after: snapshot, was: snapshot.Policy, is: snapshot.Policy}, now),
		filter:  callFilter{user: query.User, team: query.Team, agent: query.Agent, tool: query.Tool, loosens: true},
		report:  &AccessReport{Commit: snapshot.Commit, At: now}, rows: map[string]int{}, eligible: map[string]rules.Set{},
	}
	if query.Resource != "" {
		s.filter.patterns, s.filter.kind = []string{query.Resource}, rules.KindOf(query.Resource)
		if !rules.IsGlob(query.Resource) {
			s.report.Resource = new(snapshot.Locate(query.Resource))
		}
	}
	for group := range s.callGroups(&s.filter, false) {
		s.addGroup(group)
		if len(s.report.Access) > maxAccessRows {
			s.report.Access = s.report.Access[:maxAccessRows]
			s.report.Incomplete = fmt.Sprintf("only the first %d rows are listed; ask about one team, tool or resource", maxAccessRows)
			break
		}
	}
	slices.SortStableFunc(s.report.Access, func(a, b AccessRow) int { return cmp.Compare(a.Approval, b.Approval) })
	s.grants(&query)
	s.report.Memory = memoryAccess(snapshot.Policy, &query)
	return s.report, nil
}

func (q *AccessQuery) check(p *rules.Policy) error {
	if *q == (AccessQuery{}) {
		return errors.New("name a resource, an agent, a user, a team or a tool")
	}
	err := cmp.Or(
		exists("agent", q.Agent, p.Agents),
		exists("user", q.User, p.Users),
		exists("team", q.Team, p.Teams),
		exists("tool", q.Tool, p.Tools),
	)
	if err != nil || q.Resource == "" {
		return err
	}
	kind, name, _ := strings.Cut(q.Resource, ":")
	if name == "" || len(q.Resource) > rules.MaxPatternBytes || !doublestar.ValidatePattern(name) {
		return fmt.Errorf(
			"%.80q is not a resource; write <kind>:<name> in at most %d bytes, like file:/docs/plan.md or file:/docs/**",
			q.Resource,
			rules.MaxPatternBytes,
		)
	}
	if len(name) > 1 { // a folder is the same folder with its last slash
		q.Resource = strings.TrimSuffix(q.Resource, "/")
	}
	if !rules.IsGlob(name) && !glob.WellFormed(q.Resource) {
		return fmt.Errorf(`no call can name %q; give the full name, without doubled slashes or "." and ".." segments`, q.Resource)
	}
	kinds := map[string]bool{}
	for _, tool := range p.Tools {
		for _, template := range tool.Resources {
			kinds[rules.KindOf(template)] = true
		}
	}
	return exists("kind of resource", kind, kinds)
}

func exists[V any](what, name string, entries map[string]V) error {
	if _, found := entries[name]; found || name == "" {
		return nil
	}
	return fmt.Errorf("the policy has no %s %q%s", what, name, suggest.Hint(name, rules.Names(entries)))
}

// accessSearch gathers the answer to one query.
type accessSearch struct {
	*checker
	filter   callFilter
	report   *AccessReport
	rows     map[string]int       // positions in the report, by all but the resources
	eligible map[string]rules.Set // users, by team, capability and owners
}

func (s *accessSearch) addGroup(group *callGroup) {
	if len(s.filter.patterns) == 0 && group.bare {
		s.decide(group, nil)
	}
	for _, id := range s.everythingIn(group.toolView, s.filter.patterns) {
		all := s.after.LocateFor(group.id, id)
		s.decide(group, &Holdings{Pattern: id, Teams: all.Teams, Restricted: all.Restricted, External: all.External, Example: id})
	}
	for list := range s.regionLists(group, s.filter.patterns) {
		pattern := list.template.Kind() + ":**"
		if len(list.within) > 0 {
			pattern = narrowest(list.within)
		}
		for id := range s.regionIDs(list) {
			target := s.after.Locate(id)
			s.decide(
				group,
				&Holdings{
					Pattern:    either(pattern == id, target.Name(), pattern),
					Teams:      target.Teams,
					Restricted: target.Restricted,
					External:   target.External,
					Example:    target.Name(),
				},
			)
		}
		if list.partial {
			s.report.Incomplete = "the globs near " + pattern + " are too many or too odd to compare exactly"
		}
	}
}

// users returns those whom the built-in rules let call a group's tool on resources of some owners.
func (s *accessSearch) users(group *callGroup, owners rules.Set) rules.Set {
	key := group.team + " " + group.Capability + " " + listed(owners)
	users, known := s.eligible[key]
	if !known {
		users = slices.DeleteFunc(slices.Clone(s.usersOf(&s.filter, group.team)), func(name string) bool {
			return s.standard() && !classOfUser(s.is, name, group.team, group.id, owners).mayCall()
		})
		s.eligible[key] = users
	}
	return users
}

// decide adds the rows for calls on some holdings, or on no resource.
func (s *accessSearch) decide(group *callGroup, holdings *Holdings) {
	p, owners := probe{callGroup: group, at: s.now}, rules.Set(nil)
	if holdings != nil {
		p.ids, owners = []string{holdings.Example}, holdings.Teams
	}
	groups := [][]string{s.users(group, owners)}
	if len(groups[0]) == 0 || group.readsUsers || !s.standard() {
		groups = slices.Collect(slices.Chunk(groups[0], 1))
	}
	var rows []AccessRow
	for _, users := range groups {
		p.user = users[0]
		for _, row := range s.rowsByAgent(&p) {
			if at := slices.IndexFunc(rows, func(other AccessRow) bool { return other.terms() == row.terms() }); at >= 0 {
				rows[at].Users = append(slices.Clip(rows[at].Users), users...)
			} else {
				row.Users = users
				rows = append(rows, row)
			}
		}
	}
	for _, row := range rows {
		s.add(row, holdings)
	}
}

// terms spells out a row, but for its users and resources.
func (r *AccessRow) terms() string {
	return strings.Join(
		[]string{string(r.Approval), r.Team, r.Recipe, r.Tool, listed(r.Agents), r.Limits.String(), listed(r.Conditions)},
		"\n",
	)
}

func (s *accessSearch) add(row AccessRow, holdings *Holdings) {
	key := row.terms() + "\n" + listed(row.Users)
	at, known := s.rows[key]
	if !known {
		at, s.rows[key], s.report.Access = len(s.report.Access), len(s.report.Access), append(s.report.Access, row)
	}
	if all := &s.report.Access[at].Resources; holdings != nil && !slices.ContainsFunc(*all, func(h Holdings) bool {
		return h.Pattern == holdings.Pattern && h.Ownership() == holdings.Ownership()
	}) {
		*all = append(*all, *holdings)
	}
}

// rowsByAgent returns a row, still without users, for each way in which agents fare with a call.
func (s *accessSearch) rowsByAgent(p *probe) (rows []AccessRow) {
	rowOf := map[agentClass]int{}
	for _, p.agent = range oneOrAll(s.filter.agent, &s.names.agents, s.is.Agents) {
		class := classOfAgent(s.is, p.agent, p.id)
		at, known := rowOf[class]
		if !known || p.readsAgents || !s.standard() {
			row, reached := s.row(p)
			at = slices.IndexFunc(rows, func(other AccessRow) bool {
				return other.Approval == row.Approval && other.Limits == row.Limits && slices.Equal(other.Conditions, row.Conditions)
			})
			if at < 0 && reached {
				at, rows = len(rows), append(rows, row)
			}
			rowOf[class] = at
		}
		if at >= 0 {
			rows[at].Agents = append(rows[at].Agents, p.agent)
		}
	}
	return rows
}

// row decides one call. It reports false if the call is refused, or the session's recipe does nothing for it.
func (s *accessSearch) row(p *probe) (row AccessRow, reached bool) {
	p.goal = ""
	best := p.suppose(p.isEngine, p.recipe, nil)
	if slices.ContainsFunc(p.steps, func(step rules.Step) bool { return step.NamedInGoal }) {
		p.goal = goalNaming(p.ids)
		if named := p.suppose(
			p.isEngine,
			p.recipe,
			nil,
		); named.Outcome.Rank() > best.Outcome.Rank() ||
			named.followsStep() && !best.followsStep() {
			best, row.Conditions = named, rules.Set{"the goal names the resource"}
		}
	}
	if best.Outcome.Rank() == rules.Refused || p.recipe != "" && !best.followsStep() && !p.readsRecipe {
		return AccessRow{}, false
	}
	if p.Capability != "" {
		row.Conditions = append(row.Conditions, "the user consents to "+rules.ActionsScope)
	}
	for _, rule := range either(p.opaque == nil, nil, p.isRules.Clauses) {
		if len(rule.Literals) > 1 {
			row.Conditions = append(row.Conditions, "the rule at "+policydiff.Place(rule)+" lets it")
		}
	}
	row.Approval, row.Team, row.Recipe, row.Tool = either(best.Outcome.Runs(), rules.Auto, rules.Human), p.team, p.recipe, p.id
	row.Limits = best.granted()
	return row, true
}

// grants lists the approved grants that fit a query. A grant does not say which agent holds it.
func (s *accessSearch) grants(q *AccessQuery) {
	for _, root := range rules.Names(s.after.Grants) {
		for _, grant := range s.after.Grants[root] {
			if grant.Expires > s.now && fits(q.User, grant.User) && fits(q.Tool, grant.Tool) && (q.Team == "" || grant.Teams.Has(q.Team)) &&
				(q.Resource == "" || slices.ContainsFunc(grant.Resources, func(pattern string) bool { return glob.Overlap(s.is.Fold(pattern), s.is.Fold(q.Resource)) })) {
				s.report.Grants = append(s.report.Grants, grant)
			}
		}
	}
}
