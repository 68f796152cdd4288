//go:build !linux

package confine

import (
	"errors"
	"os/exec"
)

var errUnsupported = errors.New("only Linux has the means")

func probe() error { return errUnsupported }

func start(*exec.Cmd, []string) error { return errUnsupported }
