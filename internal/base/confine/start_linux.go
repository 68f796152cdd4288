package confine

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/scopememory/scopememory/internal/base/confine/internal/cover"
)

// probe hides a folder from no program at all.
func probe() error {
	command := &exec.Cmd{Dir: "/"}
	if err := start(command, []string{"/etc"}); err != nil {
		return fmt.Errorf("it does not let this user make a user namespace with mounts (%w)", err)
	}
	return command.Wait()
}

// start runs this program again in new namespaces. There package cover makes the mounts, and then becomes the command.
func start(command *exec.Cmd, paths []string) error {
	failures, failureWriter, err := os.Pipe()
	if err != nil {
		return err
	}
	defer failures.Close()
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	plan := cover.Plan{FailureFD: 3 + len(command.ExtraFiles), Hidden: paths, Program: command.Path, Args: command.Args}
	plan.UserMap, plan.GroupMap, err = addNamespaces(command.SysProcAttr)
	if err != nil {
		return errors.Join(err, failureWriter.Close())
	}
	command.Path, command.Args = "/proc/self/exe", plan.Arguments()
	command.ExtraFiles = append(slices.Clip(command.ExtraFiles), failureWriter)
	err = command.Start()
	_ = failureWriter.Close() // the child has its own copy, which closes when the command starts
	if err != nil {
		return err
	}
	failure, err := io.ReadAll(failures)
	if err == nil && len(failure) == 0 {
		return nil
	}
	_ = command.Process.Kill() // it has most likely exited
	_ = command.Wait()
	return cmp.Or(err, errors.New(string(failure)))
}

// addNamespaces asks for namespaces in which every id stays what it is. It returns the maps that the child must write itself.
func addNamespaces(attributes *syscall.SysProcAttr) (userMap, groupMap string, err error) {
	attributes.Cloneflags |= syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS
	if os.Geteuid() != 0 {
		// A parent that is closed to debuggers, as the daemon is, may not write its child's maps.
		attributes.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SETPCAP}
		return fmt.Sprintf("%d %[1]d 1", os.Geteuid()), fmt.Sprintf("%d %[1]d 1", os.Getegid()), nil
	}
	// Root keeps its rights over every user's files.
	groupSetting, settingErr := os.ReadFile("/proc/self/setgroups")
	users, usersErr := allIDs("/proc/self/uid_map")
	groups, groupsErr := allIDs("/proc/self/gid_map")
	attributes.UidMappings, attributes.GidMappings = users, groups
	attributes.GidMappingsEnableSetgroups = strings.HasPrefix(string(groupSetting), "allow")
	return "", "", errors.Join(settingErr, usersErr, groupsErr)
}

// allIDs maps each id of this process's namespace to itself.
func allIDs(mapFile string) ([]syscall.SysProcIDMap, error) {
	text, err := os.ReadFile(mapFile)
	if err != nil {
		return nil, err
	}
	var ranges []syscall.SysProcIDMap
	for fields := strings.Fields(string(text)); len(fields) >= 3; fields = fields[3:] {
		first, firstErr := strconv.Atoi(fields[0])
		size, sizeErr := strconv.Atoi(fields[2])
		if err := errors.Join(firstErr, sizeErr); err != nil {
			return nil, err
		}
		ranges = append(ranges, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: size})
	}
	return ranges, nil
}
