package rules

import (
	"slices"

	"github.com/scopememory/scopememory/rules/protected"
)

// MaySign reports whether a result of [protected.PublicKeyOf] is a user's key, or may be.
func (p *Policy) MaySign(publicKey string) bool {
	return publicKey == protected.UnknownKey || publicKey != "" && p.hasKey(publicKey)
}

// OpensFileTo reports whether a key under `resources` names a protected file itself, and the entry is for one of some teams or for none.
func (e *Engine) OpensFileTo(teams Set, file protected.File) bool {
	return file.Kind.MayBeOpened() && slices.ContainsFunc(file.Names, func(name string) bool {
		id := e.Policy.Fold(fileKind + ":" + name)
		target := e.Locate(id)
		isForeign := slices.ContainsFunc(target.Teams, func(owner string) bool { return !teams.Has(owner) })
		return OpensFile(QuoteGlob(id)) && e.lists(id) && !isForeign && !target.Restricted
	})
}
