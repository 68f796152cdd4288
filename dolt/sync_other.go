//go:build !linux

package dolt

import "os"

func syncData(file *os.File) error { return file.Sync() }
