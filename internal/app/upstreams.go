package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"

	"github.com/scopememory/scopememory/internal/catalog"
	"github.com/scopememory/scopememory/internal/gateway/auth"
	"github.com/scopememory/scopememory/internal/suggest"
	"github.com/scopememory/scopememory/internal/upstream"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// The operations on the gateway's upstreams and tools.
var (
	// ListFeedback returns what agents said of their access, oldest first.
	ListFeedback    = define("feedback", (*App).listFeedback)
	readCredentials = define("tools credentials", (*App).credentialEntries)
	readUpstreams   = define("tools read", (*App).readUpstreams)
	commitListings  = defineSigned("tools sync", (*App).commitListings)
)

// StartUpstreams starts the servers that have reviewed tools and need no
// credential, so that an agent's first call need not wait. It returns their failures.
func (a *App) StartUpstreams(ctx context.Context) error {
	main, err := a.Main(ctx)
	if err != nil {
		return err
	}
	wanted := map[string]bool{}
	for id := range main.Policy.Tools {
		wanted[rules.ServerOf(id)] = true
	}
	for _, credential := range main.Policy.Credentials {
		delete(wanted, credential.Server)
	}
	servers := slices.DeleteFunc(a.Upstreams.Servers(), func(server string) bool { return !wanted[server] })
	for _, listing := range a.list(ctx, servers, nil, nil) {
		if listing.Error != "" {
			err = errors.Join(err, errors.New(listing.Error))
		}
	}
	return err
}

// SyncRequest drafts the tools of live servers on a branch.
type SyncRequest struct {
	Branch string
	// Servers limits it to some of the upstreams.
	Servers []string
	// Teams and Agents are given the scopes of the servers' tools in the same commit.
	Teams, Agents []string
}

// Listing is what one server offers, and what became of that.
type Listing struct {
	Server      string               `json:"server"`
	Definitions []catalog.Definition `json:"definitions,omitzero"`
	catalog.Summary
	// Gone holds reviewed tools that the server no longer offers. They stay in the policy.
	Gone    []string `json:"gone"`
	Skipped []string `json:"skipped"`
	Error   string   `json:"error,omitzero"`
}

// Synced is the commit, and each server's part in it.
type Synced struct {
	review.Proposed
	Servers []Listing `json:"servers"`
}

type syncCommit struct {
	SyncRequest
	Listings []Listing
}

// SyncTools reads the servers of an upstreams file or, if none is named, the
// running daemon's. A file's servers are reached from this process, with the
// secrets that it can fetch itself: no caller may point the daemon's at an address.
func SyncTools(ctx context.Context, client *Client, file string, request SyncRequest) (Synced, error) {
	listings, err := readListings(ctx, client, file, request)
	if err != nil {
		return Synced{}, err
	}
	var failures []error
	for _, listing := range listings {
		if listing.Error != "" {
			failures = append(failures, errors.New(listing.Error))
		}
	}
	if len(failures) == len(listings) {
		return Synced{}, errors.Join(failures...)
	}
	return commitListings.Do(ctx, client, syncCommit{request, listings})
}

func readListings(ctx context.Context, client *Client, file string, request SyncRequest) ([]Listing, error) {
	if file == "" {
		return readUpstreams.Do(ctx, client, request)
	}
	config, err := upstream.Load(file)
	if err != nil {
		return nil, err
	}
	credentials, err := readCredentials.Do(ctx, client, None{})
	if err != nil {
		return nil, err
	}
	local := &App{Broker: newBroker(), Log: slog.New(slog.DiscardHandler)}
	local.Upstreams = local.NewPool(config)
	defer local.Upstreams.Close()
	return local.listChosen(ctx, request, credentials)
}

func (a *App) credentialEntries(ctx context.Context, _ *Call, _ None) (map[string]rules.Credential, error) {
	main, err := a.Main(ctx)
	if err != nil {
		return nil, err
	}
	return main.Policy.Credentials, nil
}

func (a *App) readUpstreams(ctx context.Context, call *Call, request SyncRequest) ([]Listing, error) {
	credentials, err := a.credentialEntries(ctx, call, None{})
	if err != nil {
		return nil, err
	}
	return a.listChosen(ctx, request, credentials)
}

func (a *App) listChosen(ctx context.Context, request SyncRequest, credentials map[string]rules.Credential) ([]Listing, error) {
	servers := a.Upstreams.Servers()
	if len(servers) == 0 {
		return nil, errors.New("there are no servers to read; name a file that lists some, with --upstreams .mcp.json")
	}
	for _, name := range request.Servers {
		if !a.Upstreams.Has(name) {
			return nil, fmt.Errorf("no upstream is called %q%s", name, cmp.Or(suggest.Hint(name, servers), "; there are: "+strings.Join(servers, ", ")))
		}
	}
	if len(request.Servers) > 0 {
		servers = rules.NewSet(request.Servers...)
	}
	return a.list(ctx, servers, credentials, request.Teams), nil
}

// list reads servers' tools, all at once.
func (a *App) list(ctx context.Context, servers []string, credentials map[string]rules.Credential, teams []string) []Listing {
	listings := make([]Listing, len(servers))
	var group sync.WaitGroup
	for i, server := range servers {
		group.Go(func() {
			listing := &listings[i]
			listing.Server = server
			live, err := a.catalogOf(ctx, server, credentials, credentialFor(server, credentials, teams))
			if err != nil {
				listing.Error = err.Error()
				if failure, is := errors.AsType[*upstream.Error](err); is && failure.Stderr != "" {
					listing.Error += "; it said: " + failure.Stderr
				}
				return
			}
			for _, tool := range live.Tools {
				listing.Definitions = append(listing.Definitions, definitionOf(tool))
			}
			for _, problem := range live.Skipped {
				listing.Skipped = append(listing.Skipped, problem.Error())
			}
		})
	}
	group.Wait()
	return listings
}

// credentialFor returns the name of a server's credential, one of the teams' if they have any, or "".
func credentialFor(server string, credentials map[string]rules.Credential, teams []string) (chosen string) {
	for _, name := range rules.Names(credentials) {
		if entry := credentials[name]; entry.Server == server && (chosen == "" || slices.Contains(teams, entry.Team)) {
			chosen = name
		}
	}
	return chosen
}

func (a *App) catalogOf(ctx context.Context, server string, credentials map[string]rules.Credential, name string) (*upstream.Catalog, error) {
	var credential upstream.Credential
	if name != "" {
		var err error
		if credential, err = (Credentials{a}).Fetch(ctx, &rules.Policy{Credentials: credentials}, name); err != nil {
			return nil, &upstream.Error{Server: server, Reason: err.Error()}
		}
	}
	return a.Upstreams.Link(server, credential).Await(ctx)
}

func (a *App) commitListings(ctx context.Context, call *Call, r syncCommit) (synced Synced, err error) {
	var read []string
	for _, listing := range r.Listings {
		if listing.Error == "" {
			read = append(read, listing.Server)
		}
	}
	synced.Proposed, err = a.Gate.Propose(ctx, review.Proposal{
		Branch: r.Branch, Message: "Sync the tools of " + strings.Join(read, ", "),
		Edit: func(policy *rules.Policy) (*rules.Policy, error) {
			synced.Servers = nil
			for _, listing := range r.Listings {
				if listing.Error == "" {
					policy, listing.Summary = catalog.Import(policy, listing.Server, listing.Definitions, catalog.DraftWithResources)
					listing.Gone = catalog.Gone(policy, listing.Server, listing.Definitions)
					if err := catalog.GiveScopes(policy, listing.Server, r.Teams, r.Agents); err != nil {
						return nil, err
					}
				}
				listing.Definitions = nil
				synced.Servers = append(synced.Servers, listing)
			}
			return policy, nil
		},
	}, call.Actor)
	return synced, err
}

func (a *App) listFeedback(ctx context.Context, _ *Call, _ None) ([]auth.Feedback, error) {
	records, err := a.Store.Events(ctx, auth.FeedbackEvent)
	feedback := make([]auth.Feedback, len(records))
	for i, record := range records {
		err = errors.Join(err, record.Event.Decode(&feedback[i]))
	}
	return feedback, err
}
