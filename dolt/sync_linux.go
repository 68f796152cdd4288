package dolt

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncData skips the file's times, which would cost a second write.
func syncData(file *os.File) error { return unix.Fdatasync(int(file.Fd())) }
