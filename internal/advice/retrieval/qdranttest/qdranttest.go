// Package qdranttest is a strict fake of Qdrant, which speaks gRPC to the real client.
// It wants its key, UUIDs for ids, vectors that fit, and an index on each field that a
// query names. An update that does not wait is acknowledged and then lost.
package qdranttest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/qdrant/go-client/qdrant"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// Key is the only key that the fake takes.
const Key = "key-of-the-fake-qdrant"

var uuid = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// Server is a running fake.
type Server struct {
	Address string
	// Down makes every call fail.
	Down atomic.Bool
	// Careless makes queries ignore their filter.
	Careless atomic.Bool
	// Hung makes every call wait until its caller gives up.
	Hung atomic.Bool

	mu          sync.Mutex
	collections map[string]*collection
	aliases     map[string]string
	received    strings.Builder
	lie         func(reply any)
}

type collection struct {
	config  *qdrant.CreateCollection
	indexed map[string]bool
	points  map[string]*qdrant.PointStruct
}

// Start serves until the test ends.
func Start(t testing.TB) *Server {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &Server{Address: listener.Addr().String()}
	s.Wipe()
	server := grpc.NewServer(grpc.UnaryInterceptor(s.intercept))
	qdrant.RegisterQdrantServer(server, qdrant.UnimplementedQdrantServer{})
	qdrant.RegisterCollectionsServer(server, qdrant.UnimplementedCollectionsServer{})
	qdrant.RegisterPointsServer(server, qdrant.UnimplementedPointsServer{})
	go func() { _ = server.Serve(listener) }() // until it is stopped
	t.Cleanup(server.Stop)
	return s
}

// Wipe loses all collections.
func (s *Server) Wipe() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.collections, s.aliases = map[string]*collection{}, map[string]string{}
}

// Lie has a function change each reply. With nil, the server is honest again.
func (s *Server) Lie(lie func(reply any)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lie = lie
}

// Received returns the text of all requests since it was last called.
func (s *Server) Received() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.received.Reset()
	return s.received.String()
}

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

func (s *Server) intercept(ctx context.Context, request any, _ *grpc.UnaryServerInfo, _ grpc.UnaryHandler) (any, error) {
	if s.Hung.Load() {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	reply, err := s.answer(ctx, request)
	if s.lie != nil {
		s.lie(reply)
	}
	return reply, err
}

// answer takes the calls that the fake knows, and leaves the rest unimplemented.
func (s *Server) answer(ctx context.Context, request any) (any, error) {
	if s.Down.Load() {
		return nil, status.Error(codes.Unavailable, "down")
	} else if !slices.Contains(metadata.ValueFromIncomingContext(ctx, "api-key"), Key) {
		return nil, status.Error(codes.Unauthenticated, "Invalid API key or JWT")
	}
	fmt.Fprintf(&s.received, "%T %[1]v\n", request)
	switch r := request.(type) {
	case *qdrant.HealthCheckRequest:
		return &qdrant.HealthCheckReply{Version: "1.17.1"}, nil
	case *qdrant.CollectionExistsRequest:
		return &qdrant.CollectionExistsResponse{Result: &qdrant.CollectionExists{Exists: s.collections[r.CollectionName] != nil}}, nil
	case *qdrant.CreateCollection:
		if s.collections[r.CollectionName] != nil {
			return nil, status.Error(codes.AlreadyExists, r.CollectionName)
		}
		s.collections[r.CollectionName] = &collection{config: r, indexed: map[string]bool{}, points: map[string]*qdrant.PointStruct{}}
		return &qdrant.CollectionOperationResponse{Result: true}, nil
	case *qdrant.ListAliasesRequest:
		reply := &qdrant.ListAliasesResponse{}
		for alias, name := range s.aliases {
			reply.Aliases = append(reply.Aliases, &qdrant.AliasDescription{AliasName: alias, CollectionName: name})
		}
		return reply, nil
	case *qdrant.ChangeAliases:
		return &qdrant.CollectionOperationResponse{Result: true}, s.changeAliases(r.Actions)
	case interface{ GetCollectionName() string }:
		if c := s.collections[cmp.Or(s.aliases[r.GetCollectionName()], r.GetCollectionName())]; c != nil {
			return c.answer(request, s.Careless.Load())
		}
		return nil, status.Errorf(codes.NotFound, "Collection %s doesn't exist", r.GetCollectionName())
	}
	return nil, status.Error(codes.Unimplemented, "the fake does not know this call")
}

func (s *Server) changeAliases(actions []*qdrant.AliasOperations) error {
	for _, action := range actions {
		create, deleted := action.GetCreateAlias(), action.GetDeleteAlias().GetAliasName()
		switch {
		case s.collections[create.GetCollectionName()] != nil && s.aliases[create.GetAliasName()] == "":
			s.aliases[create.AliasName] = create.CollectionName
		case s.aliases[deleted] != "":
			delete(s.aliases, deleted)
		default:
			return invalid("cannot %v", action)
		}
	}
	return nil
}

func (c *collection) answer(request any, careless bool) (_ any, err error) {
	if update, is := request.(interface{ GetWait() bool }); is && !update.GetWait() {
		return &qdrant.PointsOperationResponse{Result: &qdrant.UpdateResult{Status: qdrant.UpdateStatus_Acknowledged}}, nil
	}
	switch r := request.(type) {
	case *qdrant.CountPoints:
		return &qdrant.CountResponse{Result: &qdrant.CountResult{Count: uint64(len(c.points))}}, nil
	case *qdrant.ScrollPoints:
		return c.scroll(r), nil
	case *qdrant.QueryPointGroups:
		return c.query(r, careless)
	case *qdrant.CreateFieldIndexCollection:
		c.indexed[r.FieldName] = true
	case *qdrant.DeletePoints:
		for _, id := range r.Points.GetPoints().GetIds() {
			delete(c.points, id.GetUuid())
		}
	case *qdrant.UpsertPoints:
		for i := 0; err == nil && i < len(r.Points); i++ {
			err = c.upsert(r.Points[i])
		}
	default:
		err = status.Error(codes.Unimplemented, "the fake does not know this call")
	}
	return &qdrant.PointsOperationResponse{Result: &qdrant.UpdateResult{Status: qdrant.UpdateStatus_Completed}}, err
}

func (c *collection) upsert(point *qdrant.PointStruct) error {
	if !uuid.MatchString(point.Id.GetUuid()) {
		return invalid("Unable to parse UUID: %v", point.Id)
	}
	for name, vector := range point.Vectors.GetVectors().GetVectors() {
		if _, err := c.components(name, vector.GetDense(), vector.GetSparse()); err != nil {
			return err
		}
	}
	c.points[point.Id.GetUuid()] = point
	return nil
}

// scroll gives short pages, so that a client has to follow them.
func (c *collection) scroll(r *qdrant.ScrollPoints) *qdrant.ScrollResponse {
	reply := &qdrant.ScrollResponse{}
	for _, id := range slices.Sorted(maps.Keys(c.points)) {
		if len(reply.Result) == min(int(r.GetLimit()), 7) {
			reply.NextPageOffset = qdrant.NewIDUUID(id)
			break
		} else if id >= r.Offset.GetUuid() {
			reply.Result = append(reply.Result, &qdrant.RetrievedPoint{Id: qdrant.NewIDUUID(id)})
		}
	}
	return reply
}

// components returns a vector that fits the collection, a dense one at unit length.
func (c *collection) components(name string, dense *qdrant.DenseVector, sparse *qdrant.SparseVector) (map[uint32]float32, error) {
	components, length := map[uint32]float32{}, 0.0
	if params := c.config.VectorsConfig.GetParamsMap().GetMap()[name]; params.GetDistance() == qdrant.Distance_Cosine &&
		len(dense.GetData()) == int(params.Size) {
		for _, value := range dense.Data {
			length = math.Hypot(length, float64(value))
		}
		for i, value := range dense.Data {
			components[uint32(i)] = value / float32(length)
		}
		return components, nil
	}
	for i, index := range sparse.GetIndices() {
		components[index] = sparse.Values[i]
	}
	if sparse == nil || c.config.SparseVectorsConfig.GetMap()[name] == nil || len(components) != len(sparse.Values) {
		return nil, invalid("the vector %q does not fit the collection", name)
	}
	return components, nil
}

func (c *collection) query(r *qdrant.QueryPointGroups, careless bool) (*qdrant.QueryGroupsResponse, error) {
	asked, err := c.components(r.GetUsing(), r.Query.GetNearest().GetDense(), r.Query.GetNearest().GetSparse())
	must := r.Filter.GetMust()
	if err != nil || len(must) != 1 || !c.indexed[must[0].GetField().GetKey()] || !c.indexed[r.GroupBy] {
		return nil, cmp.Or(err, invalid("Index required but not found"))
	}
	best, field := map[string]*qdrant.ScoredPoint{}, must[0].GetField()
	for _, point := range c.points {
		vector := point.Vectors.GetVectors().GetVectors()[r.GetUsing()]
		stored, _ := c.components(r.GetUsing(), vector.GetDense(), vector.GetSparse()) // upsert has checked it
		hit, group := &qdrant.ScoredPoint{Id: point.Id}, point.Payload[r.GroupBy].GetStringValue()
		for _, index := range slices.Sorted(maps.Keys(asked)) {
			hit.Score += asked[index] * stored[index]
		}
		if hit.Score > best[group].GetScore() && (careless || point.Payload[field.Key].GetStringValue() == field.Match.GetKeyword()) {
			best[group] = hit
		}
	}
	hits := slices.SortedFunc(maps.Values(best), func(a, b *qdrant.ScoredPoint) int { return cmp.Compare(b.Score, a.Score) })
	result := &qdrant.GroupsResult{}
	for _, hit := range hits[:min(len(hits), int(r.GetLimit()))] {
		result.Groups = append(result.Groups, &qdrant.PointGroup{Hits: []*qdrant.ScoredPoint{hit}})
	}
	return &qdrant.QueryGroupsResponse{Result: result}, nil
}
