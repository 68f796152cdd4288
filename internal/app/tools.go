package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"

	"github.com/scopememory/scopememory/internal/catalog"
	"github.com/scopememory/scopememory/internal/suggest"
	"github.com/scopememory/scopememory/internal/upstream"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// The operations on a server's tools. SyncTools runs the unexported ones.
var (
	ImportTools     = defineSigned("tools import", (*App).importTools)
	readCredentials = define("tools credentials", (*App).credentialEntries)
	readUpstreams   = define("tools read", (*App).readUpstreams)
	commitListings  = defineSigned("tools sync", (*App).commitListings)
)

// ToolsRequest drafts a server's tools on a branch.
type ToolsRequest struct {
	File   File
	Server string
	Branch string
	// Teams and Agents are given the scopes of the server's tools in the same commit.
	Teams, Agents []string
}

// ToolsResult is the commit, and the tools in it.
type ToolsResult struct {
	review.Proposed
	catalog.Summary
	Tools int `json:"tools"`
	// More is set if the file is one page of a longer list.
	More bool `json:"more,omitzero"`
}

func (a *App) importTools(ctx context.Context, call *Call, r ToolsRequest) (result ToolsResult, err error) {
	page, err := catalog.Parse(r.File.Name, r.File.Data)
	if err = errors.Join(err, catalog.CheckServer(r.Server)); err != nil {
		return ToolsResult{}, err
	}
	result.Tools, result.More = len(page.Tools), page.NextCursor != ""
	result.Proposed, err = a.Gate.Propose(ctx, review.Proposal{
		Branch: r.Branch, Message: catalog.DraftSubject + r.Server,
		Edit: func(current *rules.Policy) (policy *rules.Policy, err error) {
			policy, result.Summary = catalog.Import(current, r.Server, page.Tools)
			return policy, catalog.GiveScopes(policy, r.Server, r.Teams, r.Agents)
		},
	}, call.Actor)
	return result, err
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

func (a *App) commitListings(ctx context.Context, call *Call, r syncCommit) (synced Synced, err error) {
	var read []string
	for _, listing := range r.Listings {
		if listing.Error == "" {
			read = append(read, listing.Server)
		}
	}
	synced.Proposed, err = a.Gate.Propose(ctx, review.Proposal{
		Branch: r.Branch, Message: catalog.DraftSubject + strings.Join(read, ", "),
		Edit: func(policy *rules.Policy) (*rules.Policy, error) {
			synced.Servers = nil
			for _, listing := range r.Listings {
				if listing.Error == "" {
					policy, listing.Summary = catalog.Import(policy, listing.Server, listing.Definitions)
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
