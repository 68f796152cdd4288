package rules

import (
	"slices"
	"strings"
)

// FreeArguments returns the arguments that a grant's tool is known to take, and that neither name a
// resource nor have a limit in the grant. They are dotted paths. Only an exact grant fixes their values.
func (e *Engine) FreeArguments(grant *Grant) Set {
	known := e.tools[grant.Tool]
	if known == nil {
		return nil
	}
	limits, _ := ParseArgumentLimits(grant.Limits) // a grant whose limits cannot be read covers nothing
	free := slices.DeleteFunc(known.freeArguments(known.keys, ""), func(name string) bool {
		isGuess := known.InputSchema == "" && !known.kept.Has(name)
		return isGuess || slices.ContainsFunc(limits, func(limit ArgumentLimit) bool { return limit.Argument == name })
	})
	return NewSet(free...)
}

func (t *compiledTool) freeArguments(keys *keyTree, prefix string) (free []string) {
	for name, inner := range keys.children {
		path := prefix + name
		holdsResource := slices.ContainsFunc(t.kept, func(kept string) bool {
			return strings.HasPrefix(kept, path+".") && t.namesResource(kept)
		})
		if holdsResource {
			free = append(free, t.freeArguments(inner, path+".")...)
		} else if !t.namesResource(path) {
			free = append(free, path)
		}
	}
	return free
}
