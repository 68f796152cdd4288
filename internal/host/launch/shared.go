package launch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/scopememory/scopememory/internal/core/broker"
	"github.com/scopememory/scopememory/internal/core/repository"
	"github.com/scopememory/scopememory/internal/daemon"
)

// DaemonCommand is the command of smctl that calls [ServeShared].
const DaemonCommand = "shared-daemon"

const (
	// logFile is where the shared daemon logs, in the repository's data folder.
	logFile = "run.log"
	// maxLogBytes is the size past which the next daemon starts the log again.
	maxLogBytes = 8 << 20
)

// ServeShared is the daemon that runs share. The run that started it holds starter open until it has attached, to this
// daemon or to a rival that came first. From then on the daemon stops once it is idle. If it cannot start, failure is told why.
func ServeShared(ctx context.Context, options daemon.Options, starter io.Reader, failure io.Writer) error {
	wanted, release := context.WithCancel(ctx)
	defer release()
	go func() {
		_, _ = io.Copy(io.Discard, starter) // an error means the same as the end
		release()
	}()
	options.Shared = true
	d, err := daemon.Start(wanted, options)
	if errors.Is(err, context.Canceled) {
		return nil
	}
	if err != nil {
		fmt.Fprint(failure, err)
		return err
	}
	broker.ClearEnvironment()
	context.AfterFunc(wanted, d.StopWhenIdle)
	return d.Wait(ctx)
}

// startedDaemon is a process that runs [ServeShared].
type startedDaemon struct {
	starter io.Closer
	// exited gets why the process ended, which is nil if it was only idle.
	exited chan error
}

// startDaemon starts a shared daemon, in a session of its own so that no terminal's signals reach it. An empty address is any free port.
func startDaemon(repo, address string) (*startedDaemon, error) {
	program, programErr := os.Executable()
	repo, repoErr := filepath.Abs(repo)
	if err := errors.Join(programErr, repoErr); err != nil {
		return nil, err
	}
	logPath := repository.HomeOf(repo).Path(logFile)
	log, err := openLog(logPath)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	process := exec.Command(program, DaemonCommand, "--repo", repo)
	if address != "" {
		process.Args = append(process.Args, "--listen", address)
	}
	var failure bytes.Buffer
	process.Dir, process.Stdout, process.Stderr = repo, &failure, log
	process.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	starter, err := process.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := process.Start(); err != nil {
		return nil, fmt.Errorf("start the daemon: %w", err)
	}
	started := &startedDaemon{starter: starter, exited: make(chan error, 1)}
	go func() {
		err := process.Wait()
		switch said := strings.TrimSpace(failure.String()); {
		case said != "":
			err = errors.New(said)
		case err != nil:
			err = fmt.Errorf("the daemon ended (%w); its log is %s", err, logPath)
		}
		started.exited <- err
	}()
	return started, nil
}

func openLog(path string) (*os.File, error) {
	flags := os.O_WRONLY | os.O_CREATE | os.O_APPEND
	if info, err := os.Stat(path); err == nil && info.Size() > maxLogBytes {
		flags |= os.O_TRUNC
	}
	return os.OpenFile(path, flags, 0o600)
}

// release lets the daemon stop when it is idle. The daemon may be nil.
func (s *startedDaemon) release() {
	if s != nil {
		_ = s.starter.Close() // it is closed already if the process has ended
	}
}
