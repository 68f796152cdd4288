package recipes

import (
	"math"
	"slices"
	"time"

	"github.com/scopememory/scopememory/rules"
)

// use is one call, in its session.
type use struct {
	run *Run
	*RunCall
}

// uses holds calls in order, so those of one session lie together.
type uses []use

func usesOf(runs []*Run) (all uses) {
	for _, run := range runs {
		for i := range run.Calls {
			all = append(all, use{run, &run.Calls[i]})
		}
	}
	return all
}

func (all uses) where(keep func(use) bool) (kept uses) {
	for _, u := range all {
		if keep(u) {
			kept = append(kept, u)
		}
	}
	return kept
}

func (all uses) include(tool string) bool {
	return slices.ContainsFunc(all, func(u use) bool { return u.Tool == tool })
}

// by groups the calls under each of their keys.
func (all uses) by(keys func(use) []string) map[string]uses {
	groups := map[string]uses{}
	for _, u := range all {
		for _, key := range keys(u) {
			groups[key] = append(groups[key], u)
		}
	}
	return groups
}

func toolOf(u use) []string      { return []string{u.Tool} }
func resourcesOf(u use) []string { return u.Resources }
func userOf(u use) []string      { return []string{u.run.User} }
func goalOf(u use) []string      { return []string{u.run.Goal} }

// sessions splits the calls by session.
func (all uses) sessions() (split []uses) {
	for start, i := 0, 1; i <= len(all); i++ {
		if i == len(all) || all[i].run != all[start].run {
			split, start = append(split, all[start:i]), i
		}
	}
	return split
}

func (all uses) runs() (runs []*Run) {
	for _, session := range all.sessions() {
		runs = append(runs, session[0].run)
	}
	return runs
}

func countUsers(runs []*Run) int {
	users := map[string]bool{}
	for _, run := range runs {
		if run.User != "" {
			users[run.User] = true
		}
	}
	return len(users)
}

// need returns the highest measure that enough users reached, so that no one of
// them can inflate a limit. Each user's top twentieth of sessions is ignored.
func (all uses) need(minUsers int, measure func(session uses) int64) int64 {
	var peaks []int64
	for _, own := range all.by(userOf) {
		var values []int64
		for _, session := range own.sessions() {
			values = append(values, measure(session))
		}
		peaks = append(peaks, percentile(values, 0.95))
	}
	if len(peaks) < max(minUsers, 1) {
		return 0
	}
	slices.Sort(peaks)
	return peaks[len(peaks)-max(minUsers, 1)]
}

func countCalls(session uses) int64 { return int64(len(session)) }
func timeSpan(session uses) int64   { return int64(session[len(session)-1].At - session[0].At) }

// percentile sorts the values and returns one of them, by nearest rank, or 0 if there are none.
func percentile(values []int64, share float64) int64 {
	if len(values) == 0 {
		return 0
	}
	slices.Sort(values)
	return values[int(math.Ceil(share*float64(len(values))))-1]
}

// budgetFor gives reads half as much again as they needed, and writes no more.
func budgetFor(tool rules.Tool, needed int64) int {
	if tool.Access == rules.Read {
		needed += (needed + 1) / 2
	}
	return int(min(max(needed, 1), rules.MaxStepCalls))
}

// ttlFor returns a round life for a grant, at least twice the time from its first use to its last.
func ttlFor(calls uses, minUsers int) rules.Duration {
	if slices.ContainsFunc(calls, func(u use) bool { return u.At == 0 }) {
		return rules.DefaultTTL
	}
	needed := 2 * time.Duration(calls.need(minUsers, timeSpan)) * time.Millisecond
	for _, ttl := range []time.Duration{5 * time.Minute, 15 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour, 4 * time.Hour} {
		if ttl >= needed {
			return rules.Duration(ttl)
		}
	}
	return rules.DefaultSessionTTL
}
