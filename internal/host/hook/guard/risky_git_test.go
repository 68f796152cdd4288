package guard

import (
	"strings"
	"testing"
)

func TestRiskyGitIsNoted(t *testing.T) {
	const force, reset, setup = "force a push", "reset hard", "change git's hooks or settings"
	dir := t.TempDir()
	for command, want := range map[string]string{
		"git push -f":                              force,
		"git -C lib push -uf origin main":          force,
		"git push --force-with-lease=main origin":  force,
		"git push origin +main":                    force,
		"git push --mirror backup":                 force,
		"sh -c 'git add . && git push --force'":    force,
		"git push origin :old":                     "delete a remote branch",
		"git reset --hard origin/main":             reset,
		"git reset HEAD~1 --har":                   reset,
		"echo x > .git/hooks/pre-commit":           setup,
		"cd .git/hooks && cp ../../check pre-push": setup,
		"tee -a .git/config":                       setup,
		"git config core.hooksPath tools":          setup,
		"git push -u origin fix --follow-tags":     "",
		"git push --dry-run --force":               "",
		"git reset --soft HEAD~1":                  "",
		"git commit -m 'no git push --force'":      "",
		"git config --get core.hooksPath":          "",
		"cat .git/config; ls .git/hooks":           "",
		"rm .git/index.lock":                       "",
		"touch src/hooks/config":                   "",
	} {
		g, got := New(dir, []string{"HOME=" + dir}), ""
		g.NoteRiskyGit = func(what string) {
			if !strings.Contains(got, what) {
				got += what
			}
		}
		if err := g.Command(command); err != nil || got != want {
			t.Errorf("%s: noted %q (%v), want %q", command, got, err, want)
		}
	}
}
