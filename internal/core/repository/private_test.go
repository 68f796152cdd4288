package repository

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/scopememory/scopememory/review/identity"
)

func TestPrivatePathsFailOnceTheRepositoryHasMoved(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "shop")
	if _, err := Create(t.Context(), dir, nil, identity.NewKeyring(false)); err != nil {
		t.Fatal(err)
	}
	repo, err := Open(t.Context(), dir)
	if err != nil {
		t.Fatal(err)
	}
	defer repo.Close()
	home := string(repo.Home)
	if paths, err := repo.PrivatePaths(t.Context()); err != nil || !slices.Equal(paths, []string{home}) {
		t.Errorf("got %v, %v", paths, err)
	}
	if err := errors.Join(os.Rename(home, home+"-moved"), os.Mkdir(home, 0o700)); err != nil {
		t.Fatal(err)
	}
	if _, err := repo.PrivatePaths(t.Context()); err == nil || !strings.Contains(err.Error(), "was moved") {
		t.Errorf("with another folder in its place: got %v", err)
	}
	if err := errors.Join(os.Remove(home), os.Rename(home+"-moved", home)); err != nil {
		t.Fatal(err)
	}
}
