package guard

import (
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"mvdan.cc/sh/v3/expand"

	"github.com/scopememory/scopememory/rules/protected"
)

// Marks stand in a word for text that is not known until the command runs. They are private-use characters.
const (
	unknown = "\uE000"
	// secretMark comes before the name of the variable whose secret value stands there.
	secretMark = "\uE001"
	// fileMark comes before the path, in hex, of the file whose contents stand there.
	fileMark = "\uE002"
)

func isKnown(text string) bool { return !strings.Contains(text, unknown) }

// A value is a variable's items: one for a string, any number for an array.
type value []string

// A scope holds every value that each variable may have by now. It has the
// working folder under PWD, and the positional parameters under "@". Its slices
// are shared between copies, so they are never written to.
type scope map[string][]value

func (s scope) set(name string, alternatives ...string) {
	values := make([]value, len(alternatives))
	for i, alternative := range alternatives {
		values[i] = value{alternative}
	}
	s[name] = values
}

// maxAlternatives bounds the values that branches add up to, and the combinations that one command is tried with.
const maxAlternatives = 64

// mergeScope adds the values that variables have after another branch of the script.
func (sh *shell) mergeScope(other scope) {
	sh.countSteps(len(other) / 16)
	for name := range sh.scope {
		if _, set := other[name]; !set {
			sh.addAlternatives(name, []value{sh.hostValue(name)})
		}
	}
	for name, values := range other {
		if _, set := sh.scope[name]; !set {
			sh.scope[name] = []value{sh.hostValue(name)}
		}
		sh.addAlternatives(name, values)
	}
}

func (sh *shell) addAlternatives(name string, values []value) {
	have := sh.scope[name]
	if len(have) == len(values) && (len(have) == 0 || &have[0] == &values[0]) {
		return
	}
	for _, v := range values {
		if len(have) >= maxAlternatives {
			v = value{unknown}
		}
		if !slices.ContainsFunc(have, func(old value) bool { return slices.Equal(old, v) }) {
			have = append(slices.Clip(have), v)
		}
	}
	sh.scope[name] = have
}

// followOptional follows code that may not run.
func (sh *shell) followOptional(follow func()) {
	before := maps.Clone(sh.scope)
	follow()
	sh.mergeScope(before)
}

// inSubscope follows code whose variables do not outlive it.
func (sh *shell) inSubscope(follow func()) {
	before := maps.Clone(sh.scope)
	sh.countSteps(len(before) / 16)
	follow()
	sh.scope = before
}

// hostValue returns a variable as the host has it; nil if it is not set.
func (sh *shell) hostValue(name string) value {
	if sh.isSecretVariable(name) {
		return value{secretMark + name + unknown}
	}
	if text, set := sh.environment[name]; set {
		return value{text}
	}
	return nil
}

// eachCombination calls visit for combinations of the values of the named variables:
// all of them or, where those are too many, enough to show each value once.
func (sh *shell) eachCombination(names []string, visit func()) {
	names = slices.DeleteFunc(
		slices.Compact(slices.Sorted(slices.Values(names))),
		func(name string) bool { return len(sh.scope[name]) < 2 },
	)
	product, longest := 1, 1
	for _, name := range names {
		product, longest = min(product*len(sh.scope[name]), maxAlternatives+1), max(longest, len(sh.scope[name]))
	}
	if len(names) == 0 {
		visit()
		return
	}
	all, count := product <= maxAlternatives, longest
	if all {
		count = product
	}
	start := sh.scope
	var outcomes scope
	for n := 0; n < count && sh.countSteps(1); n++ {
		sh.scope = maps.Clone(start)
		pick := n
		for _, name := range names {
			at := pick % len(start[name])
			sh.scope[name] = start[name][at : at+1]
			if all {
				pick /= len(start[name])
			}
		}
		picked := maps.Clone(sh.scope)
		visit()
		for _, name := range names {
			if len(sh.scope[name]) == 1 && &sh.scope[name][0] == &picked[name][0] {
				sh.scope[name] = start[name]
			}
		}
		if outcomes != nil {
			sh.mergeScope(outcomes)
		}
		outcomes = sh.scope
	}
}

// Get implements [expand.Environ], with the first of each variable's values.
func (sh *shell) Get(name string) expand.Variable {
	var v value
	if position, err := strconv.Atoi(name); err == nil && position > 0 {
		if all := sh.Get("@").List; position <= len(all) {
			v = value{all[position-1]}
		}
	} else if values := sh.scope[variableOf(name)]; len(values) > 0 {
		v = values[0]
	} else if user, isHome := strings.CutPrefix(name, "HOME "); isHome {
		v = value{"/home/" + user}
	} else {
		v = sh.hostValue(name)
	}
	switch {
	case name == "#":
		return expand.Variable{Set: true, Kind: expand.String, Str: strconv.Itoa(len(v))}
	case name == "@" || name == "*" || len(v) > 1:
		return expand.Variable{Set: true, Kind: expand.Indexed, List: append([]string{}, v...)}
	case len(v) == 1:
		return expand.Variable{Set: true, Exported: true, Kind: expand.String, Str: v[0]}
	}
	return expand.Variable{}
}

// variableOf returns the name under which a scope keeps a parameter.
func variableOf(parameter string) string {
	if parameter == "*" || parameter == "#" || parameter != "" && '1' <= parameter[0] && parameter[0] <= '9' {
		return "@"
	}
	return parameter
}

// Set implements [expand.WriteEnviron], for ${name:=value} and arithmetic.
func (sh *shell) Set(name string, v expand.Variable) error {
	sh.scope.set(name, v.String())
	return nil
}

// Each implements [expand.Environ], for ${!prefix*}.
func (sh *shell) Each(visit func(string, expand.Variable) bool) {
	for name := range sh.environment {
		if !visit(name, sh.Get(name)) {
			return
		}
	}
}

func (sh *shell) workingDir() string { return sh.Get("PWD").Str }

func (sh *shell) pathOf(file string) string {
	return path.Clean(protected.Absolute(sh.workingDir(), file))
}
