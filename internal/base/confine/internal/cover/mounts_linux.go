package cover

import (
	"errors"
	"os"
	"path"
	"syscall"
	"unsafe"
)

// These are in golang.org/x/sys/unix, which starts too late for this package.
const (
	sysOpenTree         = 428
	sysMoveMount        = 429
	openTreeClone       = 0x1
	atRecursive         = 0x8000
	moveMountEmptyPath  = 0x4
	capSysAdmin         = 21
	capabilityVersion3  = 0x20080522
	readOnlyEmptyFolder = syscall.MS_RDONLY | syscall.MS_NOSUID | syscall.MS_NODEV
)

// coverAll puts an empty, read-only file or folder over each path, and keeps the folders above them from being renamed.
func coverAll(paths []string) error {
	var files, folders []string
	for _, hidden := range paths {
		info, err := os.Stat(hidden)
		switch {
		case err != nil:
			return err
		case info.IsDir():
			folders = append(folders, hidden)
		default:
			files = append(files, hidden)
		}
	}
	if len(folders) == 0 {
		return errors.New("none of the folders to hide exists")
	}
	// Mounts that the program must not see go on a folder that is covered last.
	scratch := folders[0]
	if err := pinParents(paths, scratch); err != nil {
		return err
	}
	if err := coverFiles(files, scratch); err != nil {
		return err
	}
	for _, folder := range folders {
		if err := syscall.Mount("smctl", folder, "tmpfs", readOnlyEmptyFolder, "mode=755"); err != nil {
			return pathError("hide", folder, err)
		}
	}
	return nil
}

// pinParents keeps the folders above some paths in place, or else the next program to start would find the files elsewhere, uncovered.
//
// Linux does not rename a folder that has a mount on it anywhere in the namespace. So copies of the folders are mounted one on
// top of another, out of sight. A mount in a folder's own place would stop renames and hard links across it.
//
// A top-level folder is left out. Only root could rename it, and Codex's sandbox fails if it finds a second mount of /tmp.
func pinParents(paths []string, scratch string) error {
	copies := map[string]uintptr{}
	for _, hidden := range paths {
		for parent := path.Dir(hidden); path.Dir(parent) != "/" && copies[parent] == 0; parent = path.Dir(parent) {
			tree, err := copyTree(parent)
			if err != nil {
				return pathError("pin", parent, err)
			}
			copies[parent] = tree
		}
	}
	for parent, tree := range copies {
		if err := attachTree(tree, scratch); err != nil {
			return pathError("pin", parent, err)
		}
	}
	return nil
}

func coverFiles(files []string, scratch string) error {
	if err := syscall.Mount("smctl", scratch, "tmpfs", 0, ""); err != nil {
		return pathError("hide", scratch, err)
	}
	empty := scratch + "/empty"
	if err := os.WriteFile(empty, nil, 0o400); err != nil {
		return err
	}
	if err := syscall.Mount("", scratch, "", syscall.MS_REMOUNT|readOnlyEmptyFolder, ""); err != nil {
		return pathError("hide", scratch, err)
	}
	for _, file := range files {
		if err := syscall.Mount(empty, file, "", syscall.MS_BIND, ""); err != nil {
			return pathError("hide", file, err)
		}
	}
	return nil
}

// copyTree returns a descriptor, closed on exec, of a copy of an absolute folder's mounts.
func copyTree(folder string) (uintptr, error) {
	name, err := syscall.BytePtrFromString(folder)
	if err != nil {
		return 0, err
	}
	tree, _, errno := syscall.Syscall(sysOpenTree, 0, uintptr(unsafe.Pointer(name)), openTreeClone|atRecursive|syscall.O_CLOEXEC)
	return tree, callError("open_tree", errno)
}

func attachTree(tree uintptr, folder string) error {
	name, err := syscall.BytePtrFromString(folder)
	if err != nil {
		return err
	}
	var noPath byte
	_, _, errno := syscall.Syscall6(
		sysMoveMount, tree, uintptr(unsafe.Pointer(&noPath)), 0, uintptr(unsafe.Pointer(name)), moveMountEmptyPath, 0,
	)
	return callError("move_mount", errno)
}

// dropMountRight leaves the next program without CAP_SYS_ADMIN in this namespace. In one that it makes itself, the mounts are locked.
func dropMountRight() error {
	// Root, and a program with file capabilities, would otherwise get it back from exec.
	_, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_CAPBSET_DROP, capSysAdmin, 0)
	if errno != 0 {
		return callError("prctl", errno)
	}
	if os.Geteuid() == 0 {
		return nil // it has no inheritable capabilities, and exec gives it all that remain
	}
	header := struct{ version, pid uint32 }{version: capabilityVersion3}
	var none [2]struct{ effective, permitted, inheritable uint32 }
	_, _, errno = syscall.RawSyscall(syscall.SYS_CAPSET, uintptr(unsafe.Pointer(&header)), uintptr(unsafe.Pointer(&none)), 0)
	return callError("capset", errno)
}

func callError(call string, errno syscall.Errno) error {
	if errno == 0 {
		return nil
	}
	return os.NewSyscallError(call, errno)
}
