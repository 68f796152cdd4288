package app

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/review/github"
)

// The operations on the GitHub mirror.
var (
	SyncPulls  = define("pr sync", (*App).syncPulls)
	OpenPull   = define("pr open", (*App).openPull)
	PullStatus = define("pr status", (*App).pullStatus)
)

const (
	githubFile   = "github.json"
	githubFolder = "github"
)

// ErrNoMirror means that no GitHub repository is set up.
var ErrNoMirror = errors.New("no GitHub repository is set up; run `smctl pr setup OWNER/NAME`, and restart the daemon if one runs")

type githubSettings struct {
	Format int `json:"format"`
	github.Settings
}

// SetUpMirror saves the mirror's settings once GitHub has accepted them, and
// returns whom it will act as. Nil settings turn the mirror off.
func SetUpMirror(ctx context.Context, repo string, settings *github.Settings) (login string, err error) {
	home := HomeOf(repo)
	if _, err := home.config(); err != nil {
		return "", err
	}
	if settings == nil {
		return "", os.RemoveAll(home.Path(githubFile))
	}
	if _, err := os.Stat(home.Path(secretFile)); errors.Is(err, fs.ErrNotExist) {
		return "", review.ErrClone
	}
	if settings.AppKey != "" {
		if settings.AppKey, err = filepath.Abs(settings.AppKey); err != nil {
			return "", err
		}
	}
	client, err := github.Connect(ctx, settings, os.Getenv(github.TokenVariable))
	if err != nil {
		return "", err
	}
	return client.Login, home.write(githubFile, githubSettings{homeFormat, *settings})
}

// Mirror returns the repository's one mirror, or ErrNoMirror.
func (a *App) Mirror() (*github.Mirror, error) {
	a.mirror.once.Do(func() {
		var saved githubSettings
		switch a.mirror.err = a.Home.read(githubFile, &saved); {
		case errors.Is(a.mirror.err, fs.ErrNotExist):
			a.mirror.err = ErrNoMirror
		case a.Keys == nil:
			a.mirror.err = review.ErrClone
		case a.mirror.err == nil:
			a.mirror.Mirror = github.New(saved.Settings, os.Getenv(github.TokenVariable), a.Home.Path(githubFolder), mirrored{a})
		}
	})
	return a.mirror.Mirror, a.mirror.err
}

type lazyMirror struct {
	*github.Mirror
	once sync.Once
	err  error
}

// SyncedPulls is what a pass did, and what it could not.
type SyncedPulls struct {
	Actions []github.Action `json:"actions"`
	Error   string          `json:"error,omitzero"`
}

func (a *App) syncPulls(ctx context.Context, _ *Call, _ None) (synced SyncedPulls, err error) {
	mirror, err := a.Mirror()
	if err != nil {
		return synced, err
	}
	if synced.Actions, err = mirror.Sync(ctx); err != nil {
		synced.Error = err.Error()
	}
	return synced, nil
}

// OpenedPull is a branch's pull request.
type OpenedPull struct {
	Branch string `json:"branch"`
	URL    string `json:"url"`
}

func (a *App) openPull(ctx context.Context, _ *Call, branch string) (OpenedPull, error) {
	mirror, err := a.Mirror()
	if err != nil {
		return OpenedPull{}, err
	}
	url, err := mirror.Open(ctx, branch)
	return OpenedPull{branch, url}, err
}

func (a *App) pullStatus(ctx context.Context, _ *Call, _ None) (*github.Status, error) {
	mirror, err := a.Mirror()
	if err != nil {
		return nil, err
	}
	return mirror.Status(ctx)
}
