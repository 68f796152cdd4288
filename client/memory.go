package client

import (
	"context"
	"net/http"

	"github.com/scopememory/scopememory/client/memory"
)

// Remember adds an episode to the team's memory. It needs memory:write.
func (c *Client) Remember(ctx context.Context, episode memory.NewEpisode) (*memory.Episode, error) {
	return send[memory.Episode](ctx, c, http.MethodPost, "/v1/episodes", episode)
}

// Episode returns an episode. It needs memory:read.
func (c *Client) Episode(ctx context.Context, id string) (*memory.Episode, error) {
	return send[memory.Episode](ctx, c, http.MethodGet, itemPath("/v1/episodes", id), nil)
}

// WithdrawEpisode takes an episode out of later searches. It needs graph:write.
func (c *Client) WithdrawEpisode(ctx context.Context, end memory.Invalidation) (*memory.Episode, error) {
	return send[memory.Episode](ctx, c, http.MethodPatch, itemPath("/v1/episodes", end.ID)+"/invalidate", end)
}

// Recall searches the team's memory. It needs memory:read.
func (c *Client) Recall(ctx context.Context, search memory.Query) (*memory.Recalled, error) {
	return send[memory.Recalled](ctx, c, http.MethodPost, "/v1/recall", search)
}

// CreateEntity adds an entity. It needs memory:write.
func (c *Client) CreateEntity(ctx context.Context, entity memory.NewEntity) (*memory.Entity, error) {
	return send[memory.Entity](ctx, c, http.MethodPost, "/v1/entities", entity)
}

// Entity returns an entity as it stood at a moment. The zero moment is now. It needs memory:read.
func (c *Client) Entity(ctx context.Context, id string, moment memory.Moment) (*memory.EntityView, error) {
	return query[memory.EntityView](ctx, c, itemPath("/v1/entities", id), moment)
}

// CreateEdge relates two entities. It needs memory:write.
func (c *Client) CreateEdge(ctx context.Context, edge memory.NewEdge) (*memory.EdgeView, error) {
	return send[memory.EdgeView](ctx, c, http.MethodPost, "/v1/edges", edge)
}

// Edge returns an edge as it stood at a moment. The zero moment is now. It needs memory:read.
func (c *Client) Edge(ctx context.Context, id string, moment memory.Moment) (*memory.EdgeView, error) {
	return query[memory.EdgeView](ctx, c, itemPath("/v1/edges", id), moment)
}

// InvalidateEdge records that an edge stopped holding. It needs graph:write.
func (c *Client) InvalidateEdge(ctx context.Context, end memory.Invalidation) (*memory.EdgeView, error) {
	return send[memory.EdgeView](ctx, c, http.MethodPatch, itemPath("/v1/edges", end.ID)+"/invalidate", end)
}

// RegeneratePlaybook builds the playbook of a context from its episodes. It needs memory:write.
func (c *Client) RegeneratePlaybook(ctx context.Context, where memory.Context) (*memory.PlaybookView, error) {
	return send[memory.PlaybookView](ctx, c, http.MethodPost, "/v1/playbooks/regenerate", where)
}

// FindPlaybook returns the playbook of a context. It needs memory:read.
func (c *Client) FindPlaybook(ctx context.Context, where memory.Context) (*memory.PlaybookView, error) {
	return query[memory.PlaybookView](ctx, c, "/v1/playbooks", where)
}

// Playbook returns a playbook by its id. It needs memory:read.
func (c *Client) Playbook(ctx context.Context, id string) (*memory.PlaybookView, error) {
	return send[memory.PlaybookView](ctx, c, http.MethodGet, itemPath("/v1/playbooks", id), nil)
}

// EditPlaybook replaces parts of a playbook. It needs memory:write.
func (c *Client) EditPlaybook(ctx context.Context, id string, edit memory.PlaybookEdit) (*memory.PlaybookView, error) {
	return send[memory.PlaybookView](ctx, c, http.MethodPatch, itemPath("/v1/playbooks", id), edit)
}
