package command

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/scopememory/scopememory/internal/base/confine"
	"github.com/scopememory/scopememory/rules/secrets"
)

func TestAProgramCannotReadWhatIsHidden(t *testing.T) {
	if err := confine.Check(); err != nil {
		t.Skipf("this system cannot hide files: %v", err)
	}
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, "secret"), []byte("example"), 0o600); err != nil {
		t.Fatal(err)
	}
	invocation, err := (&Command{Program: "/bin/cat", Args: []string{filepath.Join(folder, "secret")}}).Fill([]byte("{}"))
	if err != nil {
		t.Fatal(err)
	}
	invocation.Hidden = []string{folder}
	got, err := invocation.Run(t.Context(), "", secrets.NewScrubber())
	if err != nil || got.ExitCode != 1 || got.Stdout != "" {
		t.Errorf("got %+v, %v", got, err)
	}
}
