package github

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
)

// linkVersion is the version of what the mirror records in the ledger.
const linkVersion = 1

// link ties one head of a pull request to one head and effect of a Dolt branch.
// A review of the first counts as an approval of the others, and of nothing else.
type link struct {
	Version int    `json:"version"`
	Number  int    `json:"number"`
	URL     string `json:"url"`
	GitHead string `json:"git_head"`
	// Head is empty while a person's pull request has no branch.
	Head   string `json:"head"`
	Effect string `json:"effect"`
	// ArgumentsShown is set if the pull request shows an exact grant's arguments.
	ArgumentsShown bool `json:"arguments_shown,omitzero"`
	// Body is the digest of the description that the mirror wrote. A person's pull request has none.
	Body string `json:"body,omitzero"`
	// VoidThrough is the last review from before this link.
	VoidThrough int64 `json:"void_through,omitzero"`
}

// isRewritten reports whether someone has edited the description, as anyone who can write to the repository may.
func (l link) isRewritten(pull *Pull) bool { return l.Body != "" && l.Body != pull.bodyDigest() }

// holds reports whether a pull request still shows a change as it did when they were linked.
func (l link) holds(pull *Pull, change *Change) bool {
	return l.Number == pull.Number && l.Head == change.Head && l.Effect == change.Effect && !l.isRewritten(pull)
}

// recordName keeps what is known of one GitHub repository apart from what is known of another.
func (m *Mirror) recordName(name string) string {
	return fmt.Sprintf("%08x/%s", crc32.ChecksumIEEE([]byte(strings.ToLower(m.settings.URL+" "+m.settings.Repository))), name)
}

func (p *pass) link(ctx context.Context, branch string) (l link, err error) {
	err = p.repository.Recall(ctx, p.recordName(branch), &l)
	if err == nil && l.Version > linkVersion {
		err = errors.New("a newer release has mirrored it; upgrade smctl")
	}
	return l, err
}

// relink ties a head of a pull request to a change, which may be empty, and asks some logins for reviews.
// The pull request must show that change already. Earlier reviews were of something else, even those of
// this head: it may have had another base, another description or another effect.
func (p *pass) relink(ctx context.Context, pull *Pull, gitHead string, change *Change, asked []string) error {
	next := link{Version: linkVersion, Number: pull.Number, URL: pull.URL, GitHead: gitHead, Head: change.Head, Effect: change.Effect}
	_, next.ArgumentsShown = p.arguments(change)
	if !imported(change.Branch) {
		next.Body = pull.bodyDigest()
	}
	reviews, err := p.client.reviews(ctx, pull.Number)
	if err != nil {
		return err
	}
	for _, review := range reviews {
		next.VoidThrough = max(next.VoidThrough, review.GetID())
	}
	if err := p.client.ask(ctx, pull, asked); err != nil {
		return err
	}
	return p.repository.Remember(ctx, p.recordName(change.Branch), next)
}
