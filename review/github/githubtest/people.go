package githubtest

import (
	"fmt"
	"slices"
)

// Pull is a pull request.
type Pull struct {
	Number              int
	Title, Body, Author string
	Branch, Base, Head  string
	State, ClosedBy     string
	Merged, Draft       bool
	// Asked holds the logins whose review was requested.
	Asked    []string
	Comments []Comment

	reviews  []review
	baseSeen string
}

// Comment is a comment on a pull request.
type Comment struct {
	Author, Body string
	id           int64
}

type review struct {
	id                         int64
	login, state, commit, body string
}

type push struct{ login, branch, commit string }

func (s *Server) add(p *Pull) *Pull {
	p.Number, p.State = len(s.pulls)+1, "open"
	s.pulls = append(s.pulls, p)
	s.refreshed.Store(false)
	s.refresh()
	return p
}

func (s *Server) comment(p *Pull, login, body string) *Comment {
	s.lastID++
	p.Comments = append(p.Comments, Comment{Author: login, Body: body, id: s.lastID})
	return &p.Comments[len(p.Comments)-1]
}

// act changes a pull request as a person on the site would.
func (s *Server) act(number int, change func(*Pull)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh()
	change(s.pulls[number-1])
}

// Pulls returns every pull request as it is now, oldest first.
func (s *Server) Pulls() (pulls []Pull) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refresh()
	for _, p := range s.pulls {
		copied := *p
		copied.Comments = slices.Clone(p.Comments)
		pulls = append(pulls, copied)
	}
	return pulls
}

// Open opens a person's pull request from a branch to main, and returns its number.
func (s *Server) Open(login, branch, title string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.add(&Pull{Title: title, Author: login, Branch: branch, Base: "main"}).Number
}

// Review submits a review of the present head. The state is APPROVED, CHANGES_REQUESTED or COMMENTED.
func (s *Server) Review(number int, login, state, body string) {
	s.act(number, func(p *Pull) {
		s.lastID++
		p.reviews = append(p.reviews, review{id: s.lastID, login: login, state: state, commit: p.Head, body: body})
	})
}

// Dismiss dismisses a person's last review.
func (s *Server) Dismiss(number int, login string) {
	s.act(number, func(p *Pull) {
		for i, r := range slices.Backward(p.reviews) {
			if r.login == login {
				p.reviews[i].state = "DISMISSED"
				return
			}
		}
	})
}

// Comment adds a person's comment.
func (s *Server) Comment(number int, login, body string) {
	s.act(number, func(p *Pull) { s.comment(p, login, body) })
}

// Retarget changes the branch that a pull request is to be merged into. Its reviews stay.
func (s *Server) Retarget(number int, base string) {
	s.act(number, func(p *Pull) { p.Base = base })
}

// SetDraft marks a pull request as a draft, or as ready for review.
func (s *Server) SetDraft(number int, draft bool) {
	s.act(number, func(p *Pull) { p.Draft = draft })
}

// Describe edits a pull request's body.
func (s *Server) Describe(number int, body string) {
	s.act(number, func(p *Pull) { p.Body = body })
}

// Close closes a pull request without merging it.
func (s *Server) Close(number int, login string) {
	s.act(number, func(p *Pull) { p.State, p.ClosedBy = "closed", login })
}

// Reopen opens a closed pull request again.
func (s *Server) Reopen(number int) {
	s.act(number, func(p *Pull) { p.State, p.ClosedBy = "open", "" })
}

// Merge presses the merge button.
func (s *Server) Merge(number int, login string) {
	s.act(number, func(p *Pull) {
		if !s.merge(p, login) {
			s.t.Errorf("pull request %d conflicts with %s", number, p.Base)
		}
	})
}

// Enqueue puts a pull request in the merge queue, and returns the entry's ref and commit.
func (s *Server) Enqueue(number int) (ref, commit string) {
	s.act(number, func(p *Pull) {
		ref = fmt.Sprintf("refs/heads/gh-readonly-queue/%s/pr-%d-%s", p.Base, number, p.baseSeen)
		commit, _ = s.mergeCommit(p)
		s.Git("update-ref", ref, commit)
	})
	return ref, commit
}
