package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/scopememory/scopememory/internal/catalog"
	"github.com/scopememory/scopememory/replay"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/rules"
)

// The operations on a policy's content.
var (
	Apply       = defineSigned("apply", (*App).apply)
	Export      = define("export", (*App).export)
	Test        = define("test", (*App).test)
	ImportTools = defineSigned("tools import", (*App).importTools)
)

// ApplyRequest commits a folder as a branch's policy.
type ApplyRequest struct {
	Files   rules.Files
	Branch  string
	Message string
	Restart bool
	// UpgradeRules takes this release's built-in rules in place of the policy's own.
	UpgradeRules bool
}

func (a *App) apply(ctx context.Context, call *Call, r ApplyRequest) (review.Proposed, error) {
	var source *rules.Source
	proposed, err := a.Gate.Propose(ctx, review.Proposal{
		Branch: r.Branch, Message: cmp.Or(r.Message, "Change the policy"), Restart: r.Restart,
		Edit: func(current *rules.Policy) (_ *rules.Policy, err error) {
			builtin := current.Rules[rules.BuiltinFile]
			if r.UpgradeRules {
				builtin = rules.BuiltinRules
				delete(r.Files, rules.BuiltinFile)
			}
			if source, err = rules.Parse(r.Files, builtin); err != nil {
				return nil, err
			}
			if maps.Equal(source.Policy.Resources, current.Resources) {
				source.Policy.Resources = current.Resources // one map, so that nothing goes over it again
			}
			return source.Policy, nil
		},
	}, call.Actor)
	if source != nil { // the gate validates, and only the source knows the files and lines
		err = source.Locate(err)
	}
	return proposed, err
}

// Exported is a policy as files.
type Exported struct {
	Commit string
	Files  rules.Files
}

func (a *App) export(ctx context.Context, _ *Call, ref string) (Exported, error) {
	snapshot, err := a.At(ctx, ref)
	if err != nil {
		return Exported{}, err
	}
	files, err := rules.Export(snapshot.Policy)
	return Exported{snapshot.Commit, files}, err
}

func (a *App) test(ctx context.Context, _ *Call, ref string) (replay.TestReport, error) {
	snapshot, err := a.At(ctx, ref)
	if err != nil {
		return replay.TestReport{}, err
	}
	if _, err := rules.Validate(snapshot.Policy, snapshot.Engine); err != nil {
		return replay.TestReport{}, err
	}
	return replay.RunTests(snapshot.Engine, snapshot.Policy.Tests, rules.TimeOf(time.Now())), nil
}

// TestFolder runs the tests of a policy that is in no repository.
func TestFolder(dir string) (replay.TestReport, error) {
	source, engine, err := loadFolder(dir)
	if err != nil {
		return replay.TestReport{}, err
	}
	report := replay.RunTests(engine, source.Policy.Tests, rules.TimeOf(time.Now()))
	report.Locate(source)
	return report, nil
}

// File is a file that the CLI has read for an operation.
type File struct {
	Name string
	Data []byte
}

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
		Branch: r.Branch, Message: fmt.Sprintf("Import %d tools of %s", len(page.Tools), r.Server),
		Edit: func(current *rules.Policy) (policy *rules.Policy, err error) {
			policy, result.Summary = catalog.Import(current, r.Server, page.Tools, catalog.Draft)
			return policy, catalog.GiveScopes(policy, r.Server, r.Teams, r.Agents)
		},
	}, call.Actor)
	return result, err
}
