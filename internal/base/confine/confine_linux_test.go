package confine

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const secret = "example-secret"

// newHome lays out a home folder with a repository, a key and an ssh-agent's socket. It returns what to hide in it.
func newHome(t *testing.T) (home string, hidden []string) {
	t.Helper()
	if err := Check(); err != nil {
		t.Skipf("this system cannot hide files: %v", err)
	}
	home = t.TempDir()
	for _, file := range []string{"work/shop/.smctl/secret", "work/shop/.smctl/inner/secret", ".ssh/key"} {
		file = filepath.Join(home, file)
		if err := errors.Join(os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, []byte(secret), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(home)
	agent, err := net.Listen("unix", "agent")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = agent.Close() })
	return home, []string{"work/shop/.smctl", "work/shop/.smctl/secret", ".ssh/key", home + "/agent", "missing"}
}

func shell(dir, script string, hidden []string, env ...string) (string, error) {
	var output strings.Builder
	command := exec.Command("sh", "-ec", script)
	command.Dir, command.Stdout, command.Stderr = dir, &output, &output
	command.Env = append(env, "PATH="+os.Getenv("PATH"))
	err := Start(command, hidden)
	if err == nil {
		err = command.Wait()
	}
	return output.String(), err
}

func TestHiddenFilesStayHidden(t *testing.T) {
	home, hidden := newHome(t)
	folder, err := os.Open("work/shop/.smctl")
	if err != nil {
		t.Fatal(err)
	}
	defer folder.Close()
	const read = "cat work/shop/.smctl/secret"
	for _, script := range []string{
		`a=.sm; cat "work/shop/${a}ctl/secret"`,
		"grep -r example .",
		"test -s .ssh/key",
		"test -S agent",
		"ln .ssh/key copy",
		"echo x > .ssh/key",
		"echo x > work/shop/.smctl/new",
		"rm .ssh/key",
		"mv work/shop/.smctl moved",
		"mv work/shop moved",
		"mv work moved",
		"mv .ssh moved",
		"umount work/shop/.smctl",
		"umount -l .ssh/key",
		"unshare -Urm umount -l work/shop/.smctl",
		"mkdir -p view; unshare -Urm sh -ec 'mount --bind work view; cat view/shop/.smctl/secret'",
		"cd /proc/$PPID/cwd; " + read,
		"cat /proc/$PPID/root" + home + "/.ssh/key",
		fmt.Sprintf("cat /proc/$PPID/fd/%d/secret", folder.Fd()),
		"cat /proc/$PPID/environ",
		": < /proc/$PPID/mem",
		"cat /proc/self/fd/*/shop/.smctl/secret",
	} {
		output, err := shell(home, script, hidden)
		if _, ran := errors.AsType[*exec.ExitError](err); !ran || strings.Contains(output, secret) {
			t.Errorf("%s: got %v, want it to run and fail:\n%.300s", script, err, output)
		}
	}
	if output, _ := shell(home, read, nil); output != secret {
		t.Errorf("with nothing hidden it read %q", output)
	}
}

func TestOrdinaryWorkGoesOn(t *testing.T) {
	home, hidden := newHome(t)
	for _, script := range []string{
		fmt.Sprintf(`test "$(id -u):$(id -g)" = %d:%d`, os.Geteuid(), os.Getegid()),
		"echo a > new; echo b > .ssh/known_hosts; mkdir work/shop/src; ln new work/shop/src/link; mv work/shop/src work/src",
		"cd work/shop; touch a; tar cf ../shop.tar .; cp -r . ../copy; git init -q; git add -A",
		"test $PPID = " + fmt.Sprint(os.Getpid()),
		"test ! -e /proc/self/fd/4",
	} {
		if output, err := shell(home, script, hidden); err != nil {
			t.Errorf("%s: %v\n%s", script, err, output)
		}
	}
	if output, err := shell(home, "test -S agent", hidden, AgentVariable+"="+home+"/agent"); err != nil {
		t.Errorf("a command that is given the ssh-agent cannot reach it: %v\n%s", err, output)
	}
}

func TestAFailureStartsNothing(t *testing.T) {
	home, hidden := newHome(t)
	if output, err := shell(home+"/work/shop/.smctl/inner", "cat secret", hidden); err == nil || output != "" {
		t.Errorf("inside a hidden folder: got %q, %v", output, err)
	}
	if output, err := shell(home, "echo ran", []string{"moved-away"}); err == nil || output != "" {
		t.Errorf("with the folder gone: got %q, %v", output, err)
	}
	if err := Start(exec.Command("./missing"), hidden); err == nil || !strings.Contains(err.Error(), "./missing: no such file") {
		t.Errorf("a missing program: got %v", err)
	}
}

func TestAFolderThatCannotBeOpened(t *testing.T) {
	home, hidden := newHome(t)
	if os.Geteuid() == 0 {
		t.Skip("root can open any")
	}
	if output, err := shell(home, "true", append(hidden, "/root/.ssh/example", os.DevNull+"/example")); err != nil {
		t.Errorf("another user's folder: %v\n%s", err, output)
	}
	if err := os.Chmod(".ssh", 0); err != nil {
		t.Fatal(err)
	}
	defer os.Chmod(".ssh", 0o700) //nolint:errcheck // the clean-up reports it
	if output, err := shell(home, "chmod 700 .ssh; cat .ssh/key", hidden); err == nil || output != "" {
		t.Errorf("the user's own folder: got %q, %v", output, err)
	}
}

// The daemon and `smctl run` are closed to debuggers, which changes who may write a child's id maps.
func TestAParentThatIsClosedToDebuggers(t *testing.T) {
	home, hidden := newHome(t)
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 0, 0); errno != 0 {
		t.Fatal(errno)
	}
	defer syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 1, 0) //nolint:errcheck // it worked above
	if output, err := shell(home, "ls -A work/shop/.smctl", hidden); err != nil || output != "" {
		t.Errorf("got %q, %v", output, err)
	}
}

// Root and other users take different paths into the namespaces.
func TestAsAnOrdinaryUser(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the other tests ran as one")
	}
	const someone = 54321
	command := exec.Command("/proc/self/exe", "-test.v")
	command.Dir, command.Env = "/", []string{"PATH=/usr/bin:/bin"}
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: someone, Gid: someone}}
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	if strings.Contains(string(output), "cannot hide files") {
		t.Skipf("%s", output)
	}
}
