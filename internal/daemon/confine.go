package daemon

import (
	"github.com/scopememory/scopememory/internal/base/confine"
	"github.com/scopememory/scopememory/internal/core/repository"
)

// hideUserFiles adds the operator's keys and folders to what is hidden from local servers and programs.
func hideUserFiles(d *Daemon) error {
	files, err := repository.FindUserFiles(d.KeyFile)
	if err != nil {
		return err
	}
	d.Repo.AddUserFiles(files)
	if d.UpstreamsFile == "" && d.CommandsFile == "" {
		return nil
	}
	if err := confine.Check(); err != nil {
		d.Log.Warn("this system cannot hide the repository and the signing keys from local servers and programs", "why", err)
	}
	return nil
}
