package retrieval

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/qdrant/go-client/qdrant"
	"google.golang.org/grpc"

	"github.com/scopememory/scopememory/internal/advice/openai"
	"github.com/scopememory/scopememory/internal/base/safeurl"
	"github.com/scopememory/scopememory/recipes"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/secrets"
)

const (
	vectorName     = "goal"
	searchPatience = 2 * time.Second
)

// QdrantSettings say where Qdrant is.
type QdrantSettings struct {
	// Address is host:port, or https://host:port for TLS.
	Address, Key string
}

// Qdrant is an index of one repository's recipes, with a point for each example goal.
type Qdrant struct {
	client *qdrant.Client
	// embeddings is nil if the vectors are the matcher's own weighted terms.
	embeddings *openai.Client
	alias      string
	// indexed is nil unless the last Sync succeeded, and no search has failed since.
	indexed atomic.Pointer[contents]
}

// contents is what the index should hold for one set of recipes.
type contents struct {
	recipes  map[string]rules.Recipe
	examples map[string]example // by the id of their points
}

type example struct{ team, recipe, goal string }

// id is a UUID made from all that the point says, so a point never has to change.
func (e example) id() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", e))
	sum[6], sum[8] = sum[6]&0x0f|0x80, sum[8]&0x3f|0x80 // version 8
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}

func contentsOf(policy *rules.Policy) *contents {
	c := &contents{policy.Recipes, map[string]example{}}
	for name, recipe := range policy.Recipes {
		for _, goal := range recipe.Goals {
			if e := (example{team: recipe.Team, recipe: name, goal: secrets.Redact(goal)}); !recipe.Deprecated &&
				strings.TrimSpace(goal) != "" {
				c.examples[e.id()] = e
			}
		}
	}
	return c
}

// holds reports whether the contents are those for a policy. Equal recipes in another map cost a closer look.
func (c *contents) holds(policy *rules.Policy) bool {
	return c != nil && (rules.SameMap(c.recipes, policy.Recipes) || maps.Equal(c.examples, contentsOf(policy).examples))
}

// OpenQdrant checks the settings. It does not connect until it is used. The embeddings may be nil.
func OpenQdrant(settings QdrantSettings, embeddings *openai.Client, repository string) (*Qdrant, error) {
	if !strings.Contains(settings.Address, "://") {
		settings.Address = "http://" + settings.Address
	}
	address, err := url.Parse(strings.TrimSuffix(settings.Address, "/"))
	if err != nil || address.Hostname() == "" || address.User != nil || address.Path != "" ||
		address.Scheme != "http" && address.Scheme != "https" {
		return nil, errors.New("give the address of its gRPC port, such as localhost:6334, or https://host:6334 for TLS")
	}
	var options []grpc.DialOption
	if settings.Key != "" && address.Scheme != "https" {
		if err := safeurl.Check(&url.URL{Scheme: "grpc", Host: address.Host}); err != nil {
			return nil, err
		}
		options = append(options, grpc.WithNoProxy()) // it would read the key
	}
	port, _ := strconv.Atoi(address.Port()) // without one, the client takes 6334
	client, err := qdrant.NewClient(&qdrant.Config{
		Host: strings.TrimSuffix(address.Host, ":"+address.Port()), Port: port, UseTLS: address.Scheme == "https", APIKey: settings.Key,
		GrpcOptions: options, PoolSize: 1, SkipCompatibilityCheck: true, // the check would make the daemon's start wait for the server
	})
	return &Qdrant{client: client, embeddings: embeddings, alias: "scopememory-" + repository}, err
}

// Close ends the connection.
func (q *Qdrant) Close() error { return q.client.Close() }

// search takes only a point's id and score from Qdrant. What the id stands for comes from the policy.
func (q *Qdrant) search(ctx context.Context, policy *rules.Policy, team, goal string, now rules.Time) (found []recipes.Similar, err error) {
	indexed := q.indexed.Load()
	if indexed == nil {
		return nil, errors.New("it is down, or has not caught up; see the daemon's log")
	} else if !indexed.holds(policy) {
		return nil, errors.New("it holds the recipes of another commit")
	} else if strings.TrimSpace(goal) == "" {
		return nil, nil
	}
	limit := uint64(maxSimilar)
	for _, recipe := range policy.Recipes {
		if recipe.Team == team && recipe.Expired(now) { // it is still indexed, and takes a place
			limit++
		}
	}
	groups, err := q.nearest(ctx, team, secrets.Redact(goal), limit)
	if err != nil && ctx.Err() == nil {
		q.indexed.CompareAndSwap(indexed, nil) // so that others do not wait for it too
	}
	for _, group := range groups {
		for _, hit := range group.GetHits() {
			if e, known := indexed.examples[hit.GetId().GetUuid()]; known && hit.GetScore() > 0 { // which NaN is not
				found = append(found, recipes.Similar{Recipe: e.recipe, Score: min(float64(hit.GetScore()), 1)})
			}
		}
	}
	return recipes.Rank(found), err
}

func (q *Qdrant) nearest(ctx context.Context, team, goal string, limit uint64) ([]*qdrant.PointGroup, error) {
	ctx, cancel := context.WithTimeout(ctx, searchPatience)
	defer cancel()
	vectors, err := q.vectors(ctx, []string{goal})
	if err != nil {
		return nil, err
	}
	query := qdrant.NewQueryDense(vectors[0].GetDense().GetData())
	if sparse := vectors[0].GetSparse(); sparse != nil {
		query = qdrant.NewQuerySparse(sparse.Indices, sparse.Values)
	}
	return q.client.QueryGroups(ctx, &qdrant.QueryPointGroups{
		CollectionName: q.alias, Query: query, Using: new(vectorName), GroupBy: "recipe", GroupSize: new(uint64(1)), Limit: &limit,
		Filter: &qdrant.Filter{Must: []*qdrant.Condition{qdrant.NewMatch("team", team)}},
	})
}

func (q *Qdrant) vectors(ctx context.Context, goals []string) (vectors []*qdrant.Vector, err error) {
	if q.embeddings == nil {
		for _, goal := range goals {
			vectors = append(vectors, sparseVector(goal))
		}
		return vectors, nil
	}
	embedded, err := q.embeddings.Embed(ctx, goals)
	for _, values := range embedded {
		vectors = append(vectors, qdrant.NewVectorDense(values))
	}
	return vectors, err
}

// sparseVector hashes the matcher's terms, so that Qdrant's dot product is the matcher's similarity.
func sparseVector(text string) *qdrant.Vector {
	weights := map[uint32]float32{}
	for term, weight := range recipes.Weights(text) {
		hash := fnv.New32a()
		hash.Write([]byte(term))
		weights[hash.Sum32()] = cmp.Or(weights[hash.Sum32()], float32(weight))
	}
	indices := slices.Sorted(maps.Keys(weights))
	values := make([]float32, len(indices))
	for i, index := range indices {
		values[i] = weights[index]
	}
	return qdrant.NewVectorSparse(indices, values)
}
