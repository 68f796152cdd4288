package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync"

	"github.com/scopememory/scopememory/proofs"
	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/rules"
)

// DefaultLimit is how many changed calls a report lists, unless [Options] say otherwise.
const DefaultLimit = 1000

// Options narrow a replay. The zero value replays all history.
type Options struct {
	Filter Filter `json:"filter,omitzero"`
	Shard  Shard  `json:"shard,omitzero"`
	// Limit bounds the changed calls that are listed. It never affects a count.
	Limit int `json:"limit,omitzero"`
	// Coverage replays every session, also those that the change cannot touch,
	// and reports all the rules and steps that none exercised.
	Coverage bool `json:"coverage,omitzero"`
	// Progress, if set, is called now and then, from one goroutine at a time.
	Progress func(done, total int) `json:"-"`

	recentTrees int // for tests
}

// Filter selects the calls that are counted. Their trees still run from the start.
type Filter struct {
	// Since is the first instant that is selected, and Until the first that is not.
	Since rules.Time `json:"since,omitzero"`
	Until rules.Time `json:"until,omitzero"`
	Team  string     `json:"team,omitzero"`
	// Recipe selects the sessions that were bound to it, or that either policy binds to it.
	Recipe string `json:"recipe,omitzero"`
}

func (f *Filter) spans(at rules.Time) bool { return at >= f.Since && (f.Until == 0 || at < f.Until) }

// Run replays history under two policies and compares the outcomes.
func Run(ctx context.Context, history History, base, candidate *rules.Snapshot, options Options) (*Report, error) {
	if filter := options.Filter; filter.Until != 0 && filter.Until <= filter.Since {
		return nil, fmt.Errorf("no time is both from %s and before %s; make the start the earlier one", filter.Since, filter.Until)
	}
	if options.Limit < 0 {
		return nil, errors.New("the limit of listed changes is negative")
	}
	head, err := history.Head(ctx)
	if err != nil {
		return nil, err
	}
	run := newWhatIf(history, base, candidate, options)
	blank := Report{
		Format: ReportFormat, Base: base.Commit, Candidate: candidate.Commit, Through: head.Seq,
		Filter: options.Filter, Shard: options.Shard, Limit: cmp.Or(options.Limit, DefaultLimit), Coverage: options.Coverage,
	}
	workers := make([]*replayer, runtime.GOMAXPROCS(0))
	lanes := make([]*lane[twin], len(workers))
	for i := range workers {
		workers[i] = run.newReplayer(blank)
		lanes[i] = newLane[twin](history, workers[i], head.Seq, cmp.Or(options.recentTrees, recentTrees/len(lanes)))
	}
	blank.Unexercised = workers[0].coverage.unexercised()
	subjects, listed, err := run.touchedTrees(ctx, head.Seq)
	if listed {
		err = run.readTrees(ctx, lanes, subjects)
	} else if err == nil {
		err = run.scan(ctx, lanes, head.Seq)
	}
	if err != nil {
		return nil, err
	}
	sum := newTally(blank)
	for _, worker := range workers {
		worker.tally.Unexercised = worker.coverage.unexercised()
		sum.add(worker.tally.finish())
	}
	if listed {
		sum.Total = int(head.Decisions)
	}
	return sum.finish(), nil
}

// whatIf is what the workers of one replay share.
type whatIf struct {
	*delta
	history            History
	options            Options
	wasMatch, isMatch  *recipes.Matcher
	mu                 sync.Mutex
	readers            map[string]*rules.Engine // by commit: an engine with that commit's tools
	lastReader         *rules.Engine
	distinctCatalogues int
}

func newWhatIf(history History, base, candidate *rules.Snapshot, options Options) *whatIf {
	w := &whatIf{
		delta: newDelta(base.Engine, candidate.Engine), history: history, options: options,
		wasMatch: recipes.NewMatcher(base.Policy), readers: map[string]*rules.Engine{}, lastReader: base.Engine,
	}
	if w.isMatch = w.wasMatch; len(w.recipes) > 0 {
		w.isMatch = recipes.NewMatcher(candidate.Policy)
	}
	if w.options.Progress == nil {
		w.options.Progress = func(int, int) {}
	}
	return w
}

// bind returns a root session with the recipe that each policy gives it.
func (w *whatIf) bind(root *rules.Session) (was, is rules.Session) {
	was = *root
	w.wasMatch.Bind(&was)
	if is = was; w.recipeTeams[is.Team] {
		w.isMatch.Bind(&is)
	}
	return was, is
}

// progressEvery is the number of records between two reports of progress.
const progressEvery = 4096

// scan replays the trees in one pass over the ledger.
func (w *whatIf) scan(ctx context.Context, lanes []*lane[twin], through uint64) error {
	return walk(ctx, lanes, func(ctx context.Context, deal dealer) error {
		var last uint64
		return w.history.Scan(ctx, 0, through, func(body []byte) error {
			seq, subject, err := proofs.Peek(body)
			if last++; err != nil || seq != last {
				return unreadable(last, cmp.Or(err, errors.New("it is missing or out of place")))
			}
			if seq%progressEvery == 0 || seq == through {
				w.options.Progress(int(seq), int(through))
			}
			if !w.options.Shard.holds(subject) {
				return nil
			}
			return deal(seq, subject, body)
		})
	})
}

func unreadable(seq uint64, err error) error {
	return fmt.Errorf("cannot replay record %d: %w; run `smctl verify`", seq, err)
}

// reader returns an engine that reads calls as the policy at a commit did.
// Most commits only add grants, so they share one.
func (w *whatIf) reader(ctx context.Context, commit string) (*rules.Engine, error) {
	const maxCatalogues, maxCommits = 16, 4096
	w.mu.Lock()
	defer w.mu.Unlock()
	if engine := w.readers[commit]; engine != nil {
		return engine, nil
	}
	snapshot, err := w.history.Snapshot(ctx, commit)
	if err != nil {
		return nil, err
	}
	sameTools := func(e *rules.Engine) bool {
		return rules.SameMap(e.Policy.Tools, snapshot.Policy.Tools) || maps.EqualFunc(e.Policy.Tools, snapshot.Policy.Tools, rules.Tool.Equal)
	}
	switch {
	case sameTools(w.lastReader):
	case sameTools(w.base):
		w.lastReader = w.base
	default:
		w.lastReader = snapshot.Engine
		w.distinctCatalogues++
	}
	if w.distinctCatalogues > maxCatalogues || len(w.readers) > maxCommits {
		w.readers, w.distinctCatalogues = map[string]*rules.Engine{}, 0
	}
	w.readers[commit] = w.lastReader
	return w.lastReader, nil
}

// replayer follows one lane's trees under both policies.
type replayer struct {
	*whatIf
	tally    *tally
	coverage *coverage

	commit  string // of the latest decision
	readBy  *rules.Engine
	was, is reading // of the latest decision
}

func (w *whatIf) newReplayer(blank Report) *replayer {
	return &replayer{whatIf: w, tally: newTally(blank), coverage: newCoverage(w.delta, w.options.Coverage)}
}

// begin matches the goal and works out default consent again, under each policy.
func (r *replayer) begin(root *proofs.Record) *twin {
	filter := &r.options.Filter
	if filter.Team != "" && filter.Team != root.Session.Team {
		return &twin{}
	}
	was, is := r.bind(root.Session)
	t := &twin{selected: filter.Recipe == "" || filter.Recipe == was.Recipe || filter.Recipe == is.Recipe || filter.Recipe == root.Session.Recipe}
	t.whole = r.options.Coverage || r.touches(&was, &is)
	if t.simulated = t.selected && (t.whole || len(r.touchedTools) > 0); !t.simulated {
		return t
	}
	for _, step := range r.base.Policy.Recipes[was.Recipe].Steps {
		if step.Approval == rules.Human {
			t.foreseen = append(t.foreseen, step.Tool)
		}
	}
	if !was.ScopesNamed {
		was.Scopes = r.base.Policy.DefaultConsent(was.Team, was.Agents[0])
		if is.Scopes = was.Scopes; r.teams[is.Team] || r.agents[is.Agents[0]] {
			is.Scopes = r.candidate.Policy.DefaultConsent(is.Team, is.Agents[0])
		}
	}
	t.was, t.is = simulation{engine: r.base, tree: rules.NewTree(was)}, simulation{engine: r.candidate, tree: rules.NewTree(is)}
	return t
}

func (r *replayer) follow(ctx context.Context, t *twin, record *proofs.Record, fresh bool) error {
	counts := fresh && t.selected && r.options.Filter.spans(record.At)
	if counts && record.Decision != nil {
		r.tally.Total++
	}
	if !t.simulated || record.Decision != nil && !r.bearsOn(t, record.Decision.Call.Tool) {
		return nil
	}
	var wasAsked, isAsked bool
	if record.Decision == nil {
		wasAsked, isAsked = t.apply(record)
	} else {
		move, moved, err := r.decide(ctx, t, record)
		if err != nil {
			return err
		}
		if counts {
			r.count(record, move, moved)
		}
		wasAsked, isAsked = t.was.settle(&r.was, record), t.is.settle(&r.is, record)
		counts = counts && move.Shift != Indeterminate
	}
	switch {
	case counts && wasAsked && !isAsked:
		r.tally.ApprovalsSaved++
	case counts && isAsked && !wasAsked:
		r.tally.ApprovalsAdded++
	}
	return nil
}

// bearsOn reports whether a tree's calls to a tool must be decided again. Each tool has
// its own budgets, grants and requests, so the others cannot affect the result.
func (r *replayer) bearsOn(t *twin, tool string) bool {
	return t.whole || r.touchedTools[tool] || slices.Contains(t.foreseen, tool)
}

// decide leaves a call's two readings in the replayer, and judges them.
func (r *replayer) decide(ctx context.Context, t *twin, record *proofs.Record) (move Move, moved bool, err error) {
	if t.is.tree.Session(record.Decision.Session) == nil {
		return move, false, unreadable(record.Seq, errors.New("the start of its session is not in the ledger"))
	}
	if r.readBy == nil || record.Commit != r.commit {
		if r.readBy, err = r.reader(ctx, record.Commit); err != nil {
			return move, false, unreadable(record.Seq, err)
		}
		r.commit = record.Commit
	}
	t.was.decide(&r.was, record, r.readBy)
	t.is.decide(&r.is, record, r.readBy)
	move, moved = r.judge(t, &r.was, &r.is, record.At)
	return move, moved, nil
}

func (r *replayer) count(record *proofs.Record, move Move, moved bool) {
	r.tally.Replayed++
	r.coverage.note(r.is.session, r.is.call.Tool, &r.is.Decision)
	if !moved {
		return
	}
	session := r.is.session
	change := Change{
		Move: move, At: record.At, Session: session.ID, User: session.User, Team: session.Team, Agent: session.Agent(),
		Resources: r.is.Resources, FromReasons: r.was.Reasons, ToReasons: r.is.Reasons,
	}
	if len(change.Resources) == 0 {
		change.Resources = r.was.Resources
	}
	if move.From == Unknown {
		change.FromReasons = nil
	}
	if move.To == Unknown {
		change.ToReasons = nil
	}
	r.tally.addChange(record.Seq, change)
}

func (r *replayer) broken(seq uint64, err error) error { return unreadable(seq, err) }
