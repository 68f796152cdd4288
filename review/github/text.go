package github

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/scopememory/scopememory/rules"
)

// The folders of the git repository that mirror Dolt. Each request has a file
// of its own, outside the policy, so that two never conflict.
const (
	policyFolder   = "policy/"
	requestsFolder = "requests/"
)

// maxLoaded bounds the parsed policies that a [Git] keeps.
const maxLoaded = 8

// Text is the policy folder of a git commit.
type Text struct {
	Files rules.Files
	// Source is nil if there are Problems.
	Source   *rules.Source
	Problems rules.Problems
}

func isPolicyPath(path string) bool {
	name, inside := strings.CutPrefix(path, policyFolder)
	return inside && rules.IsPolicyFile(name)
}

// Text reads the policy at a commit. If that has no built-in rules, it gets main's.
func (g *Git) Text(ctx context.Context, commit string, main *rules.Policy) (*Text, error) {
	if commit == "" {
		return &Text{}, nil
	}
	blobs, err := g.list(ctx, commit, policyFolder)
	if err != nil {
		return nil, err
	}
	blobs = slices.DeleteFunc(blobs, func(b blob) bool { return !isPolicyPath(b.path) })
	key := [2]string{fmt.Sprint(blobs), main.Rules[rules.BuiltinFile]}
	if text := g.loaded[key]; text != nil {
		return text, nil
	}
	text := &Text{Files: rules.Files{}, Problems: unreadable(blobs)}
	if text.Problems == nil {
		files, err := g.read(ctx, blobs)
		if err != nil {
			return nil, err
		}
		for path, content := range files {
			text.Files[strings.TrimPrefix(path, policyFolder)] = content
		}
		text.Source, _, err = rules.Load(text.Files, key[1])
		if err != nil && !errors.As(err, &text.Problems) {
			text.Problems = rules.Problems{{Message: err.Error()}}
		}
	}
	if g.loaded == nil || len(g.loaded) >= maxLoaded {
		g.loaded = map[[2]string]*Text{}
	}
	g.loaded[key] = text
	return text, nil
}

// unreadable refuses links, and more than a policy may hold, before any of it is read.
func unreadable(blobs []blob) rules.Problems {
	size := 0
	for i, b := range blobs {
		problem := rules.Problem{File: strings.TrimPrefix(b.path, policyFolder), Line: 1}
		size += b.size
		if !b.regular {
			problem.Message = "this is not an ordinary file; remove it"
		} else if size > rules.MaxPolicyBytes || i >= rules.MaxPolicyFiles {
			problem.Message = fmt.Sprintf("here the policy passes %d MiB or %d files", rules.MaxPolicyBytes>>20, rules.MaxPolicyFiles)
		}
		if problem.Message != "" {
			return rules.Problems{problem}
		}
	}
	return nil
}

// policyEdits returns the files to write and remove so that a commit holds a policy.
func (g *Git) policyEdits(ctx context.Context, commit string, from *Text, policy *rules.Policy) (rules.Files, error) {
	files, err := rewrite(from, policy)
	if err != nil {
		return nil, err
	}
	edits := rules.Files{}
	if commit != "" {
		blobs, err := g.list(ctx, commit, policyFolder)
		if err != nil {
			return nil, err
		}
		for _, b := range blobs {
			if isPolicyPath(b.path) {
				edits[b.path] = nil
			}
		}
	}
	for name, content := range files {
		edits[policyFolder+name] = append([]byte{}, content...) // an empty file is not a removed one
	}
	return edits, nil
}

// requests returns the request files of a commit, by path.
func (g *Git) requests(ctx context.Context, commit string) (rules.Files, error) {
	if commit == "" {
		return rules.Files{}, nil
	}
	blobs, err := g.list(ctx, commit, requestsFolder)
	if err != nil {
		return nil, err
	}
	files, oversized := rules.Files{}, func(b blob) bool { return !b.regular || b.size > maxRequestBytes }
	for _, b := range blobs {
		files[b.path] = []byte{} // what is not read matches no request
	}
	read, err := g.read(ctx, slices.DeleteFunc(blobs, oversized))
	maps.Copy(files, read)
	return files, err
}

const maxRequestBytes = 4 << 20

// requestFile is the text form of a request's grants.
type requestFile struct {
	Version int         `yaml:"version"`
	Grants  []grantText `yaml:"grants"`
}

type grantText struct {
	ID          string         `yaml:"id"`
	Tool        string         `yaml:"tool"`
	Resources   rules.Set      `yaml:"resources,omitempty"`
	NamedInGoal bool           `yaml:"named_in_goal,omitempty"`
	Arguments   string         `yaml:"arguments_digest,omitempty"`
	Limits      rules.JSON     `yaml:"argument_limits,omitempty"`
	ForSession  bool           `yaml:"for_session,omitempty"`
	Waives      rules.Set      `yaml:"waives,omitempty,flow"`
	Calls       int            `yaml:"calls"`
	TTL         rules.Duration `yaml:"ttl"`
	Teams       rules.Set      `yaml:"approving_teams,flow"`
	User        string         `yaml:"delegated_by"`
	Expires     rules.Time     `yaml:"expires"`
}

// requestFiles returns the text form of grants: one file for each request, by path.
func requestFiles(grants []rules.Grant) (rules.Files, error) {
	byPath := map[string][]grantText{}
	for _, g := range slices.SortedFunc(slices.Values(grants), func(a, b rules.Grant) int { return strings.Compare(a.ID, b.ID) }) {
		text := grantText{
			ID:          g.ID,
			Tool:        g.Tool,
			Resources:   g.Resources,
			NamedInGoal: g.NamedInGoal,
			Limits:      g.Limits,
			ForSession:  g.ForSession,
			Waives:      g.Waives,
			Calls:       g.Calls,
			TTL:         g.TTL,
			Teams:       g.Teams,
			User:        g.User,
			Expires:     g.Expires,
		}
		if g.Exact() {
			text.Arguments = fmt.Sprintf("%x", g.Arguments[:])
		}
		request, _, _ := strings.Cut(g.ID, "-g")
		path := requestsFolder + request + ".yaml"
		byPath[path] = append(byPath[path], text)
	}
	files := rules.Files{}
	for path, grants := range byPath {
		text := bytes.NewBufferString("# Written by smctl. Editing this file grants nothing.\n")
		encoder := yaml.NewEncoder(text)
		encoder.SetIndent(2)
		if err := encoder.Encode(requestFile{1, grants}); err != nil {
			return nil, err
		}
		files[path] = text.Bytes()
	}
	return files, nil
}

// differingFiles lists the paths at which two sets of files differ.
func differingFiles(a, b rules.Files) []string {
	var paths []string
	for _, path := range slices.Concat(rules.Names(a), rules.Names(b)) {
		if (a[path] == nil) != (b[path] == nil) || !bytes.Equal(a[path], b[path]) {
			paths = append(paths, path)
		}
	}
	return rules.NewSet(paths...)
}
