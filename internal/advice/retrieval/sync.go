package retrieval

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/qdrant/go-client/qdrant"

	"github.com/scopememory/scopememory/rules"
)

const (
	// indexFormat is the version of the points. It must rise when the matcher's terms change.
	indexFormat = 1
	batchSize   = 64
	pageSize    = 1000
	maxPages    = 10_000
	// A sync that is cut off keeps what it has written.
	syncTimeout  = 5 * time.Minute
	countTimeout = 5 * time.Second
)

// Sync makes the index hold the recipes of a snapshot. It sends only the points that the
// index lacks, so it also mends one that was emptied, and several daemons may share one.
func (q *Qdrant) Sync(ctx context.Context, main *rules.Snapshot) error {
	if indexed := q.indexed.Load(); indexed.holds(main.Policy) && q.isWhole(ctx, indexed) {
		return nil
	}
	q.indexed.Store(nil)
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	wanted := contentsOf(main.Policy)
	collection, err := q.prepare(ctx)
	if err == nil {
		err = q.fill(ctx, collection, wanted, main.Commit)
	}
	if err == nil {
		err = q.publish(ctx, collection)
	}
	if err == nil {
		q.indexed.Store(wanted)
	}
	return err
}

func (q *Qdrant) isWhole(ctx context.Context, indexed *contents) bool {
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	count, err := q.client.Count(ctx, &qdrant.CountPoints{CollectionName: q.alias, Exact: new(true)})
	return err == nil && count == uint64(len(indexed.examples))
}

// prepare returns the collection for this kind of vector. Another model gets another, to be filled beside the old.
func (q *Qdrant) prepare(ctx context.Context) (string, error) {
	create := &qdrant.CreateCollection{CollectionName: fmt.Sprintf("%s-v%d", q.alias, indexFormat)}
	if _, err := q.client.HealthCheck(ctx); err != nil { // before any embedding is paid for
		return "", err
	}
	if q.embeddings == nil {
		create.SparseVectorsConfig = qdrant.NewSparseVectorsConfig(map[string]*qdrant.SparseVectorParams{vectorName: {}})
	} else {
		probe, err := q.embeddings.Embed(ctx, []string{vectorName})
		if err != nil {
			return "", err
		}
		create.CollectionName += fmt.Sprintf("-%.4x-%d", sha256.Sum256([]byte(q.embeddings.Model())), len(probe[0]))
		create.VectorsConfig = qdrant.NewVectorsConfigMap(
			map[string]*qdrant.VectorParams{vectorName: {Size: uint64(len(probe[0])), Distance: qdrant.Distance_Cosine}},
		)
	}
	exists, err := q.client.CollectionExists(ctx, create.CollectionName)
	if err == nil && !exists {
		err = q.client.CreateCollection(ctx, create)
	}
	for _, field := range []string{"team", "recipe"} { // strict mode filters and groups only by indexed fields
		if err == nil {
			err = completed(q.client.CreateFieldIndex(ctx, &qdrant.CreateFieldIndexCollection{
				CollectionName: create.CollectionName,
				FieldName:      field,
				FieldType:      qdrant.FieldType_FieldTypeKeyword.Enum(),
				Wait:           new(true),
			}))
		}
	}
	return create.CollectionName, err
}

// completed refuses an update that is only acknowledged, which a search could miss.
func completed(result *qdrant.UpdateResult, err error) error {
	if err == nil && result.GetStatus() != qdrant.UpdateStatus_Completed {
		return fmt.Errorf("an update of Qdrant ended as %s", result.GetStatus())
	}
	return err
}

// prune deletes the points that are not wanted, and returns the examples that the collection lacks.
func (q *Qdrant) prune(ctx context.Context, collection string, wanted *contents) (missing map[string]example, err error) {
	missing = maps.Clone(wanted.examples)
	scroll := &qdrant.ScrollPoints{CollectionName: collection, Limit: new(uint32(pageSize)), WithPayload: qdrant.NewWithPayload(false)}
	for offsets := map[string]bool{}; !offsets[scroll.Offset.String()] && len(offsets) < maxPages; {
		offsets[scroll.Offset.String()] = true
		points, next, err := q.client.ScrollAndOffset(ctx, scroll)
		var surplus []*qdrant.PointId
		for _, point := range points {
			if _, isWanted := wanted.examples[point.GetId().GetUuid()]; !isWanted {
				surplus = append(surplus, point.GetId())
			}
			delete(missing, point.GetId().GetUuid())
		}
		if len(surplus) > 0 {
			err = completed(
				q.client.Delete(
					ctx,
					&qdrant.DeletePoints{CollectionName: collection, Points: qdrant.NewPointsSelectorIDs(surplus), Wait: new(true)},
				),
			)
		}
		scroll.Offset = next
		if err != nil || next == nil {
			return missing, err
		}
	}
	return nil, errors.New("its list of points does not end")
}

func (q *Qdrant) fill(ctx context.Context, collection string, wanted *contents, commit string) error {
	missing, err := q.prune(ctx, collection, wanted)
	if err != nil {
		return err
	}
	for batch := range slices.Chunk(slices.Collect(maps.Values(missing)), batchSize) {
		if err := q.upsert(ctx, collection, batch, commit); err != nil {
			return err
		}
	}
	return nil
}

func (q *Qdrant) upsert(ctx context.Context, collection string, batch []example, commit string) error {
	goals := make([]string, len(batch))
	for i, e := range batch {
		goals[i] = e.goal
	}
	vectors, err := q.vectors(ctx, goals)
	if err != nil {
		return err
	}
	points := make([]*qdrant.PointStruct, len(batch))
	for i, e := range batch {
		points[i] = &qdrant.PointStruct{
			Id:      qdrant.NewIDUUID(e.id()),
			Vectors: qdrant.NewVectorsMap(map[string]*qdrant.Vector{vectorName: vectors[i]}),
			Payload: map[string]*qdrant.Value{
				"team":   qdrant.NewValueString(e.team),
				"recipe": qdrant.NewValueString(e.recipe),
				"commit": qdrant.NewValueString(commit),
			},
		}
	}
	return completed(q.client.Upsert(ctx, &qdrant.UpsertPoints{CollectionName: collection, Points: points, Wait: new(true)}))
}

// publish points the alias at a collection that is full. The one before it is kept,
// since another daemon may not have changed its model yet.
func (q *Qdrant) publish(ctx context.Context, collection string) error {
	aliases, err := q.client.ListAliases(ctx)
	if err != nil {
		return err
	}
	actions := []*qdrant.AliasOperations{qdrant.NewAliasCreate(q.alias, collection)}
	for _, alias := range aliases {
		if alias.GetAliasName() == q.alias && alias.GetCollectionName() == collection {
			return nil
		} else if alias.GetAliasName() == q.alias {
			actions = slices.Insert(actions, 0, qdrant.NewAliasDelete(q.alias))
		}
	}
	return q.client.UpdateAliases(ctx, actions)
}
