//go:build !linux

package broker

// Seal does nothing here. On Linux it hides the process from the user's other processes.
func Seal() error { return nil }
