package policies

import (
	"context"

	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/review/identity"
)

// Init makes a repository in a folder, from a folder of policy files or, if none is named, as a starter.
func Init(ctx context.Context, dir, folder string, openKeyring func() (*identity.Keyring, error)) (repository.Created, error) {
	if folder == "" {
		keyring, err := openKeyring()
		if err != nil {
			return repository.Created{}, err
		}
		return repository.Create(ctx, dir, nil, keyring)
	}
	source, _, err := loadFolder(folder)
	if err != nil {
		return repository.Created{}, err
	}
	return repository.Create(ctx, dir, source.Policy, nil)
}
