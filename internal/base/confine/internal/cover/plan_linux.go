package cover

import (
	"errors"
	"os"
	"path"
	"runtime"
	"strconv"
	"syscall"
)

// processName is the first argument of a process that is to carry out a plan.
const processName = "smctl-confine"

// Plan says what to hide, and from which program.
type Plan struct {
	// FailureFD is where to write why the program did not start.
	FailureFD int
	// UserMap and GroupMap are the namespace's id maps, unless the parent has written them.
	UserMap, GroupMap string
	// Hidden are absolute paths without links. None is inside another.
	Hidden []string
	// Program is empty in a trial.
	Program string
	Args    []string
}

// Arguments returns the command line with which this program carries out the plan.
func (p *Plan) Arguments() []string {
	arguments := []string{processName, strconv.Itoa(p.FailureFD), p.UserMap, p.GroupMap, p.Program}
	arguments = append(arguments, p.Hidden...)
	arguments = append(arguments, "--")
	return append(arguments, p.Args...)
}

func parsePlan(arguments []string) (plan Plan, isPlan bool) {
	const firstPath = 5
	if len(arguments) <= firstPath || arguments[0] != processName {
		return plan, false
	}
	plan = Plan{UserMap: arguments[2], GroupMap: arguments[3], Program: arguments[4]}
	plan.FailureFD, _ = strconv.Atoi(arguments[1]) // Arguments wrote it
	for i := firstPath; i < len(arguments); i++ {
		if arguments[i] == "--" {
			plan.Hidden, plan.Args = arguments[firstPath:i], arguments[i+1:]
			return plan, true
		}
	}
	return plan, false
}

func init() {
	plan, isPlan := parsePlan(os.Args)
	if !isPlan {
		return
	}
	runtime.LockOSThread() // capabilities belong to a thread
	if err := plan.carryOut(); err != nil {
		_, _ = syscall.Write(plan.FailureFD, []byte(err.Error())) // there is nobody else to tell
		os.Exit(1)
	}
	os.Exit(0)
}

// carryOut returns only after a failure or a trial.
func (p *Plan) carryOut() error {
	syscall.CloseOnExec(p.FailureFD)
	if err := p.writeIDMaps(); err != nil {
		return err
	}
	if err := p.checkWorkingDir(); err != nil {
		return err
	}
	if err := coverAll(p.Hidden); err != nil {
		return err
	}
	if err := dropMountRight(); err != nil || p.Program == "" {
		return err
	}
	return pathError("run", p.Program, syscall.Exec(p.Program, p.Args, os.Environ()))
}

// checkWorkingDir refuses a working folder inside a hidden one, since it would still lead to the real files.
func (p *Plan) checkWorkingDir() error {
	workingDir, err := syscall.Getwd()
	if err != nil {
		return os.NewSyscallError("getcwd", err)
	}
	for dir := workingDir; dir != path.Dir(dir); dir = path.Dir(dir) {
		for _, hidden := range p.Hidden {
			if dir == hidden {
				return errors.New("its working folder is inside " + hidden + ", which is hidden from it; start it in another")
			}
		}
	}
	return nil
}

func (p *Plan) writeIDMaps() error {
	if p.UserMap == "" {
		return nil
	}
	if err := os.WriteFile("/proc/self/setgroups", []byte("deny"), 0); err != nil {
		return err
	}
	return errors.Join(os.WriteFile("/proc/self/uid_map", []byte(p.UserMap), 0), os.WriteFile("/proc/self/gid_map", []byte(p.GroupMap), 0))
}

func pathError(action, file string, err error) error {
	if err == nil {
		return nil
	}
	return &os.PathError{Op: action, Path: file, Err: err}
}
