package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	gh "github.com/google/go-github/v62/github"

	"github.com/scopememory/scopememory/rules"
)

// authors returns all who had a hand in a pull request, its opener first. None of them may approve it.
func (p *pass) authors(ctx context.Context, pull *Pull) (authors []Witness, err error) {
	pushers, err := p.client.pushers(ctx, pull)
	if hasStatus(err, http.StatusNotFound, http.StatusForbidden) || err == nil && pushers == nil {
		return nil, rules.Refusef("GitHub does not yet say who pushed this commit; if that lasts, push it to a branch of this repository")
	} else if err != nil {
		return nil, err
	}
	logins := append([]string{pull.Author}, pushers...)
	for _, login := range logins {
		if userOf(p.main.Policy, login) == "" {
			return nil, rules.Refusef("%s opened or pushed to it, and is the `github` login of no active user on main", login)
		}
	}
	earlier, err := p.earlierAuthors(ctx, pull)
	for _, login := range append(logins, earlier...) {
		user := userOf(p.main.Policy, login)
		if user != "" && !slices.ContainsFunc(authors, func(author Witness) bool { return author.User == user }) {
			authors = append(authors, Witness{User: user, Evidence: fmt.Sprintf("%s had a hand in %s at %s", login, pull.URL, pull.Head)})
		}
	}
	return authors, err
}

// earlierAuthors returns the logins that a pull request's commits had before they reached its branch:
// those that the commits name, and the reviewers who pushed one anywhere else.
// A name in a commit proves nothing, but here it only takes a right away.
func (p *pass) earlierAuthors(ctx context.Context, pull *Pull) (logins []string, err error) {
	committers, err := p.git.committers(ctx, pull.Head)
	if err != nil {
		return nil, err
	}
	named, err := p.client.namedInCommits(ctx, pull.Number)
	if err != nil {
		return nil, err
	}
	for _, commit := range rules.Names(committers) {
		if committers[commit] == mirrorEmail {
			return nil, rules.Refusef("it holds a commit that smctl wrote for someone, %.12s; start again from %s",
				commit, p.client.DefaultBranch)
		}
		if named[commit] == nil {
			return nil, rules.Refusef("GitHub does not say who wrote %.12s; if there are over 250 commits, squash them", commit)
		}
		logins = append(logins, named[commit]...)
	}
	for _, user := range rules.Names(p.main.Policy.Users) {
		login := p.main.Policy.Users[user].GitHub
		if login == "" || !p.main.Policy.IsReviewer(user) {
			continue
		}
		pushes, err := p.client.activity(ctx, p.client.fullName(), "actor", login)
		if err != nil && !hasStatus(err, http.StatusNotFound, http.StatusUnprocessableEntity) { // nobody has that login
			return nil, err
		}
		if slices.ContainsFunc(pushes, func(push activity) bool { _, held := committers[push.After]; return held }) {
			logins = append(logins, login)
		}
	}
	return logins, nil
}

// committers returns the committer's address of each commit that a head has and the default branch has not.
func (g *Git) committers(ctx context.Context, head string) (map[string]string, error) {
	listing, err := g.run(ctx, nil, "log", "--format=%H %ce", "--end-of-options", g.Main()+".."+head)
	committers := map[string]string{}
	for line := range strings.Lines(listing) {
		commit, email, _ := strings.Cut(strings.TrimSpace(line), " ")
		committers[commit] = email
	}
	return committers, err
}

// namedInCommits returns the logins of the author and the committer of each commit of a pull request. Either may be empty.
func (c *Client) namedInCommits(ctx context.Context, number int) (map[string][]string, error) {
	commits, err := everyPage(func(page gh.ListOptions) ([]*gh.RepositoryCommit, *gh.Response, error) {
		return c.api.PullRequests.ListCommits(ctx, c.owner, c.name, number, &page)
	})
	named := map[string][]string{}
	for _, commit := range commits {
		named[commit.GetSHA()] = []string{commit.GetAuthor().GetLogin(), commit.GetCommitter().GetLogin()}
	}
	return named, err
}

// pushers returns who pushed to a pull request's branch since it was made, or
// nil if GitHub does not yet say who pushed its head.
func (c *Client) pushers(ctx context.Context, pull *Pull) (logins []string, err error) {
	pushes, err := c.activity(ctx, pull.Repository, "ref", "refs/heads/"+pull.Branch)
	head := slices.IndexFunc(pushes, func(push activity) bool { return push.After == pull.Head })
	if err != nil || head < 0 {
		return nil, err
	}
	for _, push := range pushes[head:] {
		logins = append(logins, push.Actor.GetLogin())
		if push.Type == "branch_creation" {
			break
		}
	}
	return logins, nil
}

// activity is one change of a branch, which go-github does not know of.
type activity struct {
	Type  string   `json:"activity_type"`
	After string   `json:"after"`
	Actor *gh.User `json:"actor"`
}

// activity lists the changes in a repository that have one "ref" or one "actor", newest first.
func (c *Client) activity(ctx context.Context, repository, filter, value string) (all []activity, err error) {
	query := url.Values{filter: {value}, "per_page": {strconv.Itoa(pageSize)}}
	for range maxPages {
		request, err := c.api.NewRequest(http.MethodGet, "repos/"+repository+"/activity?"+query.Encode(), nil)
		if err != nil {
			return nil, err
		}
		var page []activity
		response, err := c.api.Do(ctx, request, &page)
		all = append(all, page...)
		if err != nil || response.After == "" {
			return all, err
		}
		query.Set("after", response.After)
	}
	return nil, errTooManyPages
}
