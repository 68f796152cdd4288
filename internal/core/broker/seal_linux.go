package broker

import "syscall"

// Seal keeps this process out of core dumps, and its memory and environment from
// the user's other processes. Under `smctl run` the agent is one of those.
func Seal() error {
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
