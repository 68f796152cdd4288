package github

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"time"

	"github.com/scopememory/scopememory/internal/base/safeurl"
	"github.com/scopememory/scopememory/rules"
)

// The environment variables that hold secrets, which settings never do.
const (
	TokenVariable  = "SMCTL_GITHUB_TOKEN"
	SecretVariable = "SMCTL_GITHUB_WEBHOOK_SECRET"
)

// DefaultPoll is how often the daemon reads GitHub when nothing wakes it.
const DefaultPoll = rules.Duration(30 * time.Second)

// Settings say which GitHub repository mirrors the policy. They are the operator's, never policy.
type Settings struct {
	// Repository is "owner/name".
	Repository string `json:"repository"`
	// URL is the address of a GitHub Enterprise site or of its API. Empty means github.com.
	URL string `json:"url,omitzero"`
	// AppID and AppKey, a file's path, name a GitHub App. Without one, a token is used.
	AppID  int64  `json:"app_id,omitzero"`
	AppKey string `json:"app_key,omitzero"`
	// PublishLedger lets all who can read the repository read every session and decision.
	PublishLedger bool `json:"publish_ledger,omitzero"`
	// ShowArguments puts an exact grant's arguments in its pull request, so that it can be approved there.
	ShowArguments bool           `json:"show_arguments,omitzero"`
	Poll          rules.Duration `json:"poll,omitzero"`
}

var repositoryPattern = regexp.MustCompile(`^[\w-]+/[\w.-]*[\w-][\w.-]*$`)

// Check refuses settings that cannot work, or that would send a token in the clear.
func (s *Settings) Check() error {
	switch {
	case !repositoryPattern.MatchString(s.Repository):
		return fmt.Errorf("%.120q is not a GitHub repository; write it as owner/name", s.Repository)
	case (s.AppID == 0) != (s.AppKey == ""):
		return errors.New("a GitHub App needs both its id and its private key's file")
	case s.Poll != 0 && time.Duration(s.Poll) < time.Second:
		return errors.New("GitHub may be polled once a second at most")
	case s.URL != "":
		return checkPrivate(s.URL)
	}
	return nil
}

func (s *Settings) poll() time.Duration { return time.Duration(cmp.Or(s.Poll, DefaultPoll)) }

// checkPrivate refuses an address to which a token cannot safely be sent.
func checkPrivate(address string) error {
	u, err := url.Parse(address)
	if err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http" {
		return errors.New("GitHub's address must look like https://github.example.com, with no password in it")
	}
	return safeurl.Check(u)
}
