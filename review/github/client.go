package github

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/bradleyfalzon/ghinstallation/v2"
	gh "github.com/google/go-github/v62/github"
)

// MaxBody is the most characters that GitHub takes in a comment or a pull request's body.
const MaxBody = 65536

// MaxComment is the most text that [Client.KeepComment] takes.
const MaxComment = MaxBody - 100

const (
	// patience is the longest rate limit that a request sits out.
	patience       = 10 * time.Second
	requestTimeout = time.Minute
	maxPages       = 1000
	// maxAsked is the most reviewers that GitHub lets one pull request ask for.
	maxAsked = 15
	// actionsLogin is whom a workflow's token acts as. It may not ask who it is.
	actionsLogin = "github-actions[bot]"
)

// Client calls GitHub's API for one repository.
type Client struct {
	api         *gh.Client
	owner, name string
	token       func(context.Context) (string, error)

	// Login is whom the client acts as.
	Login         string
	CloneURL      string
	DefaultBranch string
}

// Connect signs in as the settings' App, or else with the token, and finds the repository.
func Connect(ctx context.Context, settings *Settings, token string) (*Client, error) {
	if err := settings.Check(); err != nil {
		return nil, err
	}
	c := &Client{}
	c.owner, c.name, _ = strings.Cut(settings.Repository, "/")
	transport := &revalidator{next: &limiter{next: http.DefaultTransport, patience: patience}}
	var err error
	if settings.AppID != 0 {
		err = c.signInAsApp(ctx, settings, transport)
	} else {
		err = c.signInWithToken(ctx, settings, transport, strings.TrimSpace(token))
	}
	if err != nil {
		return nil, fmt.Errorf("signing in to GitHub: %w", err)
	}
	repository, _, err := c.api.Repositories.Get(ctx, c.owner, c.name)
	if hasStatus(err, http.StatusNotFound) {
		return nil, fmt.Errorf("GitHub has no repository %s that %s can see; create it, or give the token access",
			settings.Repository, c.Login)
	} else if err != nil {
		return nil, err
	}
	c.owner, c.name, _ = strings.Cut(repository.GetFullName(), "/") // it may have been renamed
	c.CloneURL, c.DefaultBranch = repository.GetCloneURL(), repository.GetDefaultBranch()
	return c, checkPrivate(c.CloneURL)
}

func (c *Client) fullName() string { return c.owner + "/" + c.name }

func newAPI(settings *Settings, transport http.RoundTripper) (*gh.Client, error) {
	api := gh.NewClient(&http.Client{Transport: transport, Timeout: requestTimeout, CheckRedirect: sameSite})
	if site := strings.TrimSuffix(settings.URL, "/"); site != "" && site != "https://github.com" {
		return api.WithEnterpriseURLs(site, site)
	}
	return api, nil
}

// sameSite keeps the token, which the transport adds to every request, from following a redirect elsewhere.
func sameSite(next *http.Request, via []*http.Request) error {
	if first := via[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host || len(via) > 5 {
		return errors.New("GitHub redirects the request elsewhere; check its address")
	}
	return nil
}

func (c *Client) signInWithToken(ctx context.Context, settings *Settings, transport http.RoundTripper, token string) error {
	if token == "" {
		return fmt.Errorf("put a token in %s (the daemon's, if one runs), or set up a GitHub App with `smctl pr setup`", TokenVariable)
	}
	api, err := newAPI(settings, transport)
	if err != nil {
		return err
	}
	c.api, c.token = api.WithAuthToken(token), func(context.Context) (string, error) { return token, nil }
	self, _, err := c.api.Users.Get(ctx, "")
	c.Login = self.GetLogin()
	if hasStatus(err, http.StatusForbidden) {
		c.Login, err = actionsLogin, nil
	}
	return err
}

func (c *Client) signInAsApp(ctx context.Context, settings *Settings, transport http.RoundTripper) error {
	signer, err := ghinstallation.NewAppsTransportKeyFromFile(transport, settings.AppID, settings.AppKey)
	if err != nil {
		return err
	}
	asApp, err := newAPI(settings, signer)
	if err != nil {
		return err
	}
	app, _, err := asApp.Apps.Get(ctx, "")
	if err != nil {
		return err
	}
	installation, _, err := asApp.Apps.FindRepositoryInstallation(ctx, c.owner, c.name)
	if err != nil {
		return fmt.Errorf("is the App installed on %s? %w", settings.Repository, err)
	}
	signer.BaseURL = strings.TrimSuffix(asApp.BaseURL.String(), "/")
	installed := ghinstallation.NewFromAppsTransport(signer, installation.GetID())
	allocate(&installed.InstallationTokenOptions).Repositories = []string{c.name} // its tokens open nothing else
	c.Login, c.token = app.GetSlug()+"[bot]", installed.Token
	c.api, err = newAPI(settings, installed)
	return err
}

// allocate fills a pointer whose type is from ghinstallation's own version of go-github.
func allocate[T any](pointer **T) *T {
	*pointer = new(T)
	return *pointer
}

func hasStatus(err error, statuses ...int) bool {
	refusal, is := errors.AsType[*gh.ErrorResponse](err)
	return is && slices.Contains(statuses, refusal.Response.StatusCode)
}

var errTooManyPages = fmt.Errorf("a list on GitHub has more than %d pages", maxPages)

// everyPage gathers a list from all its pages.
func everyPage[T any](list func(gh.ListOptions) ([]T, *gh.Response, error)) (all []T, err error) {
	options := gh.ListOptions{PerPage: pageSize}
	for range maxPages {
		page, response, err := list(options)
		all = append(all, page...)
		if err != nil || response.NextPage == 0 {
			return all, err
		}
		options.Page = response.NextPage
	}
	return nil, errTooManyPages
}
