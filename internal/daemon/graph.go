package daemon

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/scopememory/scopememory/internal/advice/graph"
	"github.com/scopememory/scopememory/internal/advice/openai"
	"github.com/scopememory/scopememory/internal/advice/retrieval"
)

// syncInterval is the pause between looks at Memgraph, and at Qdrant.
const syncInterval = 2 * time.Second

// GraphOptions name the servers that the daemon keeps copies in. It needs none of them.
type GraphOptions struct {
	Memgraph   graph.MemgraphSettings
	Qdrant     retrieval.QdrantSettings
	Embeddings openai.Settings
}

// repositoryName tells this repository from others that share a server.
func (d *Daemon) repositoryName() string { return d.Repo.Config.First[:12] }

func startMemgraph(d *Daemon) error {
	if d.Graph.Memgraph.URL == "" {
		return nil
	}
	mirror, err := graph.OpenMemgraph(d.Graph.Memgraph, d.repositoryName())
	if err != nil {
		return fmt.Errorf("--memgraph: %w", err)
	}
	d.Advisers.Graph.Mirror = mirror
	d.Every(syncInterval, "memgraph", d.Advisers.Graph.SyncMirror)
	d.Go(func(ctx context.Context) {
		<-ctx.Done()
		_ = mirror.Close(ctx) // the daemon is stopping
	})
	return nil
}

func startQdrant(d *Daemon) error {
	embeddings, err := d.model("--embeddings", d.Graph.Embeddings)
	switch {
	case err != nil:
		return err
	case d.Graph.Qdrant.Address == "" && embeddings != nil:
		return errors.New("--embeddings needs --qdrant, which keeps the vectors")
	case d.Graph.Qdrant.Address == "":
		return nil
	}
	index, err := retrieval.OpenQdrant(d.Graph.Qdrant, embeddings, d.repositoryName())
	if err != nil {
		return fmt.Errorf("--qdrant: %w", err)
	}
	d.Advisers.Finder.Qdrant = index
	d.Every(syncInterval, "qdrant", func(ctx context.Context) error {
		main, err := d.Repo.Main(ctx)
		if err != nil {
			return err
		}
		return index.Sync(ctx, main)
	})
	d.Go(func(ctx context.Context) {
		<-ctx.Done()
		_ = index.Close() // the daemon is stopping
	})
	return nil
}
