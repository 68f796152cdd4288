package daemon

import (
	"github.com/scopememory/scopememory/internal/broker"
	"github.com/scopememory/scopememory/internal/command"
)

func sealProcess(*Daemon) error { return broker.Seal() }

// loadCommands reads the programs behind `smctl exec`.
func loadCommands(d *Daemon) (err error) {
	if d.Commands != "" {
		d.App.Commands, err = command.Load(d.Commands)
	}
	return err
}
