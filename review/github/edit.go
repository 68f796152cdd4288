package github

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/scopememory/scopememory/rules"
)

// Edit is what a pull request's diff shows: the change from where it left the default branch to its head.
type Edit struct {
	// Base and Head are nil unless a policy file changed.
	Base, Head *Text
	// Requests holds the changed request files. A removed one is nil.
	Requests rules.Files
	// Others lists the changed paths that Dolt does not mirror.
	Others []string
}

// Edit reads the change that a commit brings to a base commit.
func (g *Git) Edit(ctx context.Context, base, head string, main *rules.Policy) (*Edit, error) {
	fork, err := g.line(ctx, "merge-base", "--all", "--end-of-options", base, head)
	if err != nil {
		return nil, fmt.Errorf("finding where %.12s left the default branch: %w", head, err)
	}
	if strings.Contains(fork, "\n") { // merging it could bring what no one diff shows
		return nil, rules.Refusef("this branch left the default branch in more than one place; update it from the default branch")
	}
	paths, err := g.run(ctx, nil, "diff-tree", "-r", "-z", "--name-only", fork, head)
	if err != nil {
		return nil, err
	}
	edit, policyChanged := &Edit{Requests: rules.Files{}}, false
	for path := range strings.SplitSeq(paths, "\x00") {
		switch {
		case isPolicyPath(path):
			policyChanged = true
		case strings.HasPrefix(path, requestsFolder):
			edit.Requests[path] = nil
		case path != "":
			edit.Others = append(edit.Others, path)
		}
	}
	if len(edit.Requests) > 0 {
		all, err := g.requests(ctx, head)
		if err != nil {
			return nil, err
		}
		for path := range edit.Requests {
			edit.Requests[path] = all[path]
		}
	}
	if policyChanged {
		edit.Base, err = g.Text(ctx, fork, main)
		if err == nil {
			edit.Head, err = g.Text(ctx, head, main)
		}
	}
	return edit, err
}

// Proposal returns main's policy with a person's edit made, or nil if the edit
// changes no entry. Only what the diff shows is carried over. An edit that cannot
// be proposed gives problems, whose files are paths in the git repository.
func (e *Edit) Proposal(main *rules.Policy) (*rules.Policy, rules.Problems) {
	if len(e.Requests) > 0 {
		return nil, problemsAt(rules.Names(e.Requests), "only smctl writes request files; undo this change")
	}
	result, problems := e.carry(main)
	if problems != nil || len(differing(main, result)) == 0 {
		return nil, problems
	}
	if len(e.Others) > 0 {
		return nil, problemsAt(
			e.Others,
			"a change of policy goes alone, since approving it merges the pull request; move this file to another",
		)
	}
	return result, nil
}

func (e *Edit) carry(main *rules.Policy) (*rules.Policy, rules.Problems) {
	switch {
	case e.Head == nil:
		return main, nil
	case e.Head.Source == nil:
		problems := slices.Clone(e.Head.Problems)
		for i := range problems {
			if problems[i].File != "" {
				problems[i].File = policyFolder + problems[i].File
			}
		}
		return nil, problems
	case e.Base.Source == nil:
		return nil, rules.Problems{
			{Message: "this branch starts from a commit that holds no valid policy; update it from the default branch"},
		}
	}
	result, conflicts := carry(e.Base.Source.Policy, e.Head.Source.Policy, main)
	return result, e.problemsIn(conflicts, "main has changed this too; update the branch from the default branch")
}

// Mismatch returns the places at which the edit shows something other than what merging a Dolt branch would do.
func (e *Edit) Mismatch(main *rules.Policy, change *Change) (rules.Problems, error) {
	message := "this differs from the Dolt branch " + change.Branch
	wanted, err := requestFiles(change.Grants)
	problems := problemsAt(slices.Concat(e.Others, differingFiles(e.Requests, wanted)), message)
	result, faults := e.carry(main)
	if faults != nil {
		return append(problems, faults...), err
	}
	return append(problems, e.problemsIn(differing(result, change.Policy), message)...), err
}

// InForce reports whether merging the edit would leave git saying nothing that main does not.
func (e *Edit) InForce(main *rules.Snapshot) bool {
	result, problems := e.carry(main.Policy)
	held, err := contentsOf(main)
	maps.DeleteFunc(held.requests, func(path string, _ []byte) bool { _, changed := e.Requests[path]; return !changed })
	return problems == nil && err == nil && len(differing(main.Policy, result)) == 0 && len(differingFiles(e.Requests, held.requests)) == 0
}

// Place returns where the head's files have a path such as "recipes", "triage", or nothing.
func (e *Edit) Place(path ...string) (file string, line int) {
	if e.Head == nil || e.Head.Source == nil || len(path) == 0 {
		return "", 0
	}
	if path[0] == rulesSection && len(path) > 1 && e.Head.Files[path[1]] != nil {
		return policyFolder + path[1], 1
	}
	file, line = e.Head.Source.Place(path...)
	if file != "" {
		file = policyFolder + file
	}
	return file, line
}

func (e *Edit) problemsIn(entries []Entry, message string) (problems rules.Problems) {
	for _, entry := range entries {
		problem := rules.Problem{Path: []string{entry.String()}, Message: message}
		problem.File, problem.Line = e.Place(entry.Section, entry.Name)
		problems = append(problems, problem)
	}
	return problems
}

func problemsAt(paths []string, message string) (problems rules.Problems) {
	for _, path := range paths {
		problems = append(problems, rules.Problem{File: path, Line: 1, Message: message})
	}
	return problems
}
