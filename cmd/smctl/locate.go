package main

import (
	"cmp"
	"os"

	"github.com/scopememory/scopememory/internal/host/project"
	"github.com/scopememory/scopememory/rules"
	"github.com/scopememory/scopememory/rules/protected"
)

// namedRepo returns the repository's folder if the user has named one.
func (c *cli) namedRepo() string { return cmp.Or(c.repoFlag, os.Getenv("SMCTL_REPO")) }

// newRepo returns the folder in which a command is to create a repository.
func (c *cli) newRepo() string { return cmp.Or(c.namedRepo(), ".") }

// repo returns the folder of the repository that a command works on. A project's
// comes before a .smctl inside the project, which an agent could have made.
func (c *cli) repo() string {
	if named := c.namedRepo(); named != "" {
		return named
	}
	if c.foundRepo == "" {
		c.foundRepo = c.findRepo()
	}
	return c.foundRepo
}

func (c *cli) findRepo() string {
	governed, err := c.project()
	if err != nil {
		c.err.warn("%v", err)
	}
	if governed != nil {
		return governed.Repository
	}
	dir, _ := os.Getwd() // without one, the command says that "." has no repository
	if nearest := project.NearestRepository(dir); nearest != "" && nearest != dir {
		return nearest
	}
	return "."
}

// project returns the project that holds the current folder, or nil if there is none or another repository is named.
func (c *cli) project() (*project.Project, error) {
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	governed, err := project.UserStore().Find(dir)
	named := c.namedRepo()
	if governed != nil && named != "" && protected.Resolve(protected.Absolute(dir, named)) != governed.Repository {
		return nil, nil
	}
	return governed, err
}

// inProject gives a delegation the team and the agent of a project, which may be nil, unless it names its own.
func inProject(delegation rules.Delegation, governed *project.Project) rules.Delegation {
	if governed != nil {
		delegation.Team, delegation.Agent = cmp.Or(delegation.Team, governed.Team), cmp.Or(delegation.Agent, governed.Agent)
	}
	return delegation
}
