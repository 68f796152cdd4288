package mirror

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/review"
	"github.com/scopememory/scopememory/review/github"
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
	home := repository.HomeOf(repo)
	if _, err := home.Config(); err != nil {
		return "", err
	}
	if settings == nil {
		return "", os.RemoveAll(home.Path(repository.GitHubFile))
	}
	if _, err := os.Stat(home.Path(repository.SecretFile)); errors.Is(err, fs.ErrNotExist) {
		return "", review.ErrClone
	}
	if settings.AppKey != "" {
		settings.AppKey, err = filepath.Abs(settings.AppKey)
		if err != nil {
			return "", err
		}
	}
	client, err := github.Connect(ctx, settings, os.Getenv(github.TokenVariable))
	if err != nil {
		return "", err
	}
	return client.Login, home.Write(repository.GitHubFile, githubSettings{repository.HomeFormat, *settings})
}

// PublishesLedger reports whether the repository in a folder is set up to push its ledger to GitHub.
func PublishesLedger(repo string) (bool, error) {
	var saved githubSettings
	err := repository.HomeOf(repo).Read(repository.GitHubFile, &saved)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return saved.PublishLedger, err
}

// workFolder, in the data folder, holds the mirror's copy of the git repository.
const workFolder = "github"

// NewService reads the mirror's settings when they are first needed.
func NewService(repo *repository.Repository) *Service {
	return &Service{Mirror: sync.OnceValues(func() (*github.Mirror, error) { return open(repo) })}
}

func open(repo *repository.Repository) (*github.Mirror, error) {
	var saved githubSettings
	readErr := repo.Home.Read(repository.GitHubFile, &saved)
	if errors.Is(readErr, fs.ErrNotExist) {
		return nil, ErrNoMirror
	}
	keys, err := repo.Keys()
	if err := cmp.Or(err, readErr); err != nil {
		return nil, err
	}
	canonical := mirrored{history: history{repo}, keys: keys}
	return github.New(saved.Settings, os.Getenv(github.TokenVariable), repo.Home.Path(workFolder), canonical), nil
}
