package memory

import wire "github.com/scopememory/scopememory/client/memory"

// Memory is stored and served in the types of the REST API, where each is described.
//
//nolint:revive // the comment above is for them all
type (
	Author       = wire.Author
	Context      = wire.Context
	Edge         = wire.Edge
	EdgeView     = wire.EdgeView
	Ending       = wire.Ending
	Entity       = wire.Entity
	EntityView   = wire.EntityView
	Episode      = wire.Episode
	Invalidation = wire.Invalidation
	Kind         = wire.Kind
	Link         = wire.Link
	Moment       = wire.Moment
	Name         = wire.Name
	NewEdge      = wire.NewEdge
	NewEntity    = wire.NewEntity
	NewEpisode   = wire.NewEpisode
	Observation  = wire.Observation
	Playbook     = wire.Playbook
	PlaybookEdit = wire.PlaybookEdit
	PlaybookView = wire.PlaybookView
	Query        = wire.Query
	Recalled     = wire.Recalled
	Result       = wire.Result
	Stamp        = wire.Stamp
)

// The kinds of episode.
const (
	Note           = wire.Note
	Decision       = wire.Decision
	Convention     = wire.Convention
	Gotcha         = wire.Gotcha
	SessionOutcome = wire.SessionOutcome
)
